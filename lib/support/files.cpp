#include "support/files.h"

#include "support/interrupt.h"

#include <cerrno>
#include <cstdlib>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace modelc {
namespace {

std::string lastSystemError() { return std::generic_category().message(errno); }

Path systemTemporaryFolder() {
  const char *chosen = std::getenv("TMPDIR");
  return chosen && *chosen ? chosen : "/tmp";
}

} // namespace

MappedFile::MappedFile(const Path &path, ErrorKind blame) {
  const auto failure = [&](const std::string &cause) {
    return Error(blame, fmt::format("cannot read '{}': {}", path.string(), cause));
  };
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0)
    throw failure(lastSystemError());
  if (!S_ISREG(status.st_mode))
    throw failure(S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
  if (status.st_size == 0)
    return;

  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    throw failure(lastSystemError());
  void *mapped = ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const std::string cause = lastSystemError();
  ::close(descriptor);
  if (mapped == MAP_FAILED)
    throw failure(cause);
  data = mapped;
  size = status.st_size;
}

void MappedFile::release(std::span<const std::byte> part) const {
  const size_t offset = part.data() - bytes().data(), spare = offset % ::getpagesize();
  ::madvise(static_cast<char *>(data) + offset - spare, spare + part.size(), MADV_DONTNEED);
}

MappedFile::~MappedFile() {
  if (data)
    ::munmap(data, size);
}

FileWriter::FileWriter(Path file)
    : path(std::move(file)),
      descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (descriptor < 0)
    throw environmentError("cannot write '{}': {}", path.string(), lastSystemError());
}

FileWriter::~FileWriter() {
  if (descriptor >= 0)
    ::close(descriptor);
}

void FileWriter::close() {
  if (::close(std::exchange(descriptor, -1)) != 0 && errno != EINTR)
    throw environmentError("cannot write '{}': {}", path.string(), lastSystemError());
}

void FileWriter::write(std::span<const std::byte> bytes) {
  written += bytes.size();
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count >= 0)
      bytes = bytes.subspan(count);
    else if (errno != EINTR)
      throw environmentError("cannot write '{}': {}", path.string(), lastSystemError());
  }
}

void FileWriter::padTo(size_t position) {
  invariant(position >= written, "padding backwards");
  write(std::vector<std::byte>(position - written));
}

std::string readFile(const Path &path, ErrorKind blame) {
  return std::string(MappedFile(path, blame).text());
}

void writeFile(const Path &path, std::string_view contents) {
  FileWriter file(path);
  file.write(std::as_bytes(std::span(contents)));
  file.close();
}

void createDirectories(const Path &path) {
  // Otherwise it could bring back a temporary folder that an interrupt has just removed.
  const auto deferred = deferInterrupts();
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error)
    throw environmentError("cannot create the folder '{}': {}", path.string(), error.message());
}

void renameFile(const Path &from, const Path &to) {
  std::error_code error;
  std::filesystem::rename(from, to, error);
  if (error)
    throw environmentError("cannot write '{}': {}", to.string(), error.message());
}

TemporaryDirectory::TemporaryDirectory() : TemporaryDirectory(systemTemporaryFolder()) {}

TemporaryDirectory::TemporaryDirectory(const Path &parent) {
  std::string pattern = std::filesystem::absolute(parent / ".modelc-XXXXXX").string();
  const auto deferred = deferInterrupts();
  if (!::mkdtemp(pattern.data()))
    throw environmentError("cannot write in '{}': {}", parent.string(), lastSystemError());
  folder = pattern;
  removeOnInterrupt(folder);
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  const auto deferred = deferInterrupts();
  std::filesystem::remove_all(folder, ignored);
  forgetOnInterrupt(folder);
}

} // namespace modelc
