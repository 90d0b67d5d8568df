// Gives the compiler the prebuilt runtime that it links into every library, and the runtime's C
// header.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace modelc {

// NOLINTNEXTLINE(readability-identifier-naming)
enum class Architecture : uint8_t { X86_64, AArch64, Wasm32, Thumb };

/// Whether its code runs on Linux, with 64-bit pointers. The others have 32, and no system.
constexpr bool hasOperatingSystem(Architecture architecture) {
  return architecture == Architecture::X86_64 || architecture == Architecture::AArch64;
}

/// A relocatable object that defines modelc_get_api and needs modelcProgram.
std::string_view runtimeObject(Architecture architecture);

/// An object with the libm and the builtins of WebAssembly modules, from Rust's compiler-builtins.
std::string_view wasmBuiltinsObject();

/// The functions of libc.so.6 that the objects for Linux may refer to.
std::span<const std::string_view> runtimeLibcImports();

/// modelc/runtime.h with dlpack.h pasted in, so that it needs only standard headers.
std::string_view standaloneRuntimeHeader();

} // namespace modelc
