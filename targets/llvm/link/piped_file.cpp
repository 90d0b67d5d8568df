#include "llvm/link/piped_file.h"

#include <llvm/ADT/ScopeExit.h>

#include <array>
#include <cerrno>
#include <fcntl.h>
#include <future>
#include <unistd.h>

namespace modelc::llvmgen {
namespace {

/// Reads to the end even after a failure, since the writer would otherwise wait for good.
void copyToEnd(int pipe, FileWriter &writer) {
  std::array<std::byte, size_t{1} << 16> buffer{};
  std::exception_ptr failure;
  while (const ssize_t count = ::read(pipe, buffer.data(), buffer.size())) {
    try {
      if (count > 0 && !failure)
        writer.write(std::span(buffer).first(count));
    } catch (const std::exception &) {
      failure = std::current_exception();
    }
  }
  if (failure)
    std::rethrow_exception(failure);
  writer.close();
}

} // namespace

void writeThroughPipe(const Path &file, const std::function<void(const std::string &)> &write) {
  FileWriter writer(file);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0)
    throw environmentError("cannot make a pipe: {}", std::generic_category().message(errno));
  const llvm::scope_exit closeReadingEnd([&] { ::close(ends[0]); });
  std::future<void> copying;
  {
    const llvm::scope_exit closeWritingEnd([&] { ::close(ends[1]); });
    copying = std::async(std::launch::async, copyToEnd, ends[0], std::ref(writer));
    write(fmt::format("/proc/self/fd/{}", ends[1]));
  }
  copying.get();
}

} // namespace modelc::llvmgen
