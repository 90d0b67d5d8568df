// Gives the compiler the prebuilt runtime that it links into every library, and the runtime's C
// header.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace modelc {

enum class Architecture : uint8_t { X86_64, AArch64 }; // NOLINT(readability-identifier-naming)

/// A relocatable ELF object that defines modelc_get_api and needs modelcProgram.
std::string_view runtimeObject(Architecture architecture);

/// The functions of libc.so.6 that those objects may refer to.
std::span<const std::string_view> runtimeLibcImports();

/// modelc/runtime.h with dlpack.h pasted in, so that it needs only standard headers.
std::string_view standaloneRuntimeHeader();

} // namespace modelc
