#include "driver/output_files.h"

#include "support/interrupt.h"

#include <cerrno>
#include <chrono>
#include <fcntl.h>
#include <sys/file.h>
#include <thread>
#include <unistd.h>

namespace modelc {
namespace {

namespace fs = std::filesystem;

/// A staging folder holds this file, which tells it from any other temporary one.
constexpr const char *stagingMark = ".staging";
/// A build holds the lock only for a few renames. A longer holder, such as `flock out modelc`, may
/// be waiting for this process, so waiting on would deadlock.
constexpr std::chrono::seconds longestWait(5);

void removeAbandonedStaging(const Path &folder) {
  std::error_code ignored;
  for (const Path &entry : fs::directory_iterator(folder, ignored))
    if (entry.filename().string().starts_with(".modelc-") &&
        fs::exists(entry / stagingMark, ignored) &&
        FolderLock(entry, FolderLock::Wait::No).isHeld())
      fs::remove_all(entry, ignored);
}

} // namespace

FolderLock::FolderLock(const Path &folder, Wait wait)
    : descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  const auto deadline = std::chrono::steady_clock::now() + longestWait;
  while (::flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK || wait == Wait::No || std::chrono::steady_clock::now() > deadline)
      return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  held = true;
}

FolderLock::~FolderLock() { ::close(descriptor); }

OutputFiles::OutputFiles(const Path &library)
    : folder(library.has_parent_path() ? library.parent_path() : "."), name(library.stem()) {
  createDirectories(folder);
  removeAbandonedStaging(folder);
  stagingLock.emplace(staging.emplace(folder).path(), FolderLock::Wait::No);
  writeFile(*staging / stagingMark, "");
}

Path OutputFiles::add(std::string_view extension) {
  files.emplace_back(name + std::string(extension));
  if (std::error_code ignored; fs::is_directory(folder / files.back(), ignored))
    throw environmentError("cannot write '{}': it is a folder", (folder / files.back()).string());
  return *staging / files.back();
}

void OutputFiles::retire(std::string_view extension, std::string signature) {
  retired.emplace_back(folder / (name + std::string(extension)), std::move(signature));
}

void OutputFiles::publish() {
  const FolderLock turn(folder, FolderLock::Wait::Yes);
  const auto deferred = deferInterrupts();
  for (const Path &file : files)
    renameFile(*staging / file, folder / file);
  std::error_code ignored;
  for (const auto &[file, signature] : retired)
    if (fs::is_regular_file(file, ignored) && ::access(file.c_str(), R_OK) == 0 &&
        readFile(file).starts_with(signature))
      fs::remove(file, ignored);
}

} // namespace modelc
