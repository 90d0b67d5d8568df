#include "runtime/objects.h"

#include <array>
#include <string>
#include <utility>

namespace modelc {

namespace embedded {
std::string_view runtimeForX86();
std::string_view runtimeForArm();
std::string_view runtimeForWasm();
std::string_view runtimeForThumb();
std::string_view wasmBuiltins();
std::string_view runtimeHeader();
std::string_view dlpackHeader();
} // namespace embedded

std::string_view runtimeObject(Architecture architecture) {
  constexpr std::array objects{embedded::runtimeForX86, embedded::runtimeForArm,
                               embedded::runtimeForWasm, embedded::runtimeForThumb};
  return objects[std::to_underlying(architecture)]();
}

std::string_view wasmBuiltinsObject() { return embedded::wasmBuiltins(); }

std::span<const std::string_view> runtimeLibcImports() {
  // Those of libc.h, and memmove, which a compiler may call unasked.
  static constexpr auto names = std::to_array<std::string_view>({"aligned_alloc",
                                                                 "clock_gettime",
                                                                 "close",
                                                                 "dladdr1",
                                                                 "getpid",
                                                                 "dlerror",
                                                                 "dlinfo",
                                                                 "dlopen",
                                                                 "dlsym",
                                                                 "free",
                                                                 "getauxval",
                                                                 "lseek",
                                                                 "madvise",
                                                                 "memcmp",
                                                                 "memcpy",
                                                                 "memmove",
                                                                 "memset",
                                                                 "mmap",
                                                                 "munmap",
                                                                 "open",
                                                                 "pthread_create",
                                                                 "pthread_join",
                                                                 "pthread_sigmask",
                                                                 "read",
                                                                 "strcspn",
                                                                 "strerror",
                                                                 "strtol",
                                                                 "syscall",
                                                                 "__errno_location",
                                                                 "access",
                                                                 "realpath",
                                                                 "strrchr"});
  return names;
}

std::string_view standaloneRuntimeHeader() {
  static const std::string header = [] {
    constexpr std::string_view include = "#include <dlpack/dlpack.h>\n";
    std::string text(embedded::runtimeHeader());
    return text.replace(text.find(include), include.size(), embedded::dlpackHeader());
  }();
  return header;
}

} // namespace modelc
