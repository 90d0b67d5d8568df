// The CPU features that the runtime detects, by LLVM's names, and where it finds each. The compiler
// ranks CPU levels by the same tables. Those that generated code cannot come to use (cryptography,
// system instructions) are left out, since virtual machines often hide them.
#pragma once

#include <stdint.h>

namespace modelc::runtime::x86 {

enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

/// The bits of XCR0 that say that the operating system saves the registers that a feature uses.
enum SavedState : uint32_t { Legacy = 0, Ymm = 0x6, Zmm = 0xe6, Apx = 0x80000 };

struct Feature {
  const char *name;
  uint32_t leaf;
  uint32_t subleaf;
  Register word;
  uint8_t bit;
  SavedState state;
};

inline constexpr uint32_t vendorLeaf = 0;
inline constexpr uint32_t extendedLeaves = 0x80000000;

/// Stands for no instruction, but for AMD's Zen 4, which wants other prefetches.
inline constexpr const char *zen4 = "zen4";

inline constexpr Feature features[] = {
    {zen4, vendorLeaf, 0, Ebx, 0, Legacy},
    {"sse3", 1, 0, Ecx, 0, Legacy},
    {"ssse3", 1, 0, Ecx, 9, Legacy},
    {"fma", 1, 0, Ecx, 12, Ymm},
    {"sse4.1", 1, 0, Ecx, 19, Legacy},
    {"sse4.2", 1, 0, Ecx, 20, Legacy},
    {"movbe", 1, 0, Ecx, 22, Legacy},
    {"popcnt", 1, 0, Ecx, 23, Legacy},
    {"avx", 1, 0, Ecx, 28, Ymm},
    {"f16c", 1, 0, Ecx, 29, Ymm},
    {"bmi", 7, 0, Ebx, 3, Legacy},
    {"avx2", 7, 0, Ebx, 5, Ymm},
    {"bmi2", 7, 0, Ebx, 8, Legacy},
    {"avx512f", 7, 0, Ebx, 16, Zmm},
    {"avx512dq", 7, 0, Ebx, 17, Zmm},
    {"avx512ifma", 7, 0, Ebx, 21, Zmm},
    {"avx512cd", 7, 0, Ebx, 28, Zmm},
    {"avx512bw", 7, 0, Ebx, 30, Zmm},
    {"avx512vl", 7, 0, Ebx, 31, Zmm},
    {"avx512vbmi", 7, 0, Ecx, 1, Zmm},
    {"avx512vbmi2", 7, 0, Ecx, 6, Zmm},
    {"gfni", 7, 0, Ecx, 8, Legacy},
    {"avx512vnni", 7, 0, Ecx, 11, Zmm},
    {"avx512bitalg", 7, 0, Ecx, 12, Zmm},
    {"avx512vpopcntdq", 7, 0, Ecx, 14, Zmm},
    {"avx512fp16", 7, 0, Edx, 23, Zmm},
    {"avxvnni", 7, 1, Eax, 4, Ymm},
    {"avx512bf16", 7, 1, Eax, 5, Zmm},
    {"avxifma", 7, 1, Eax, 23, Ymm},
    {"avxvnniint8", 7, 1, Edx, 4, Ymm},
    {"avxneconvert", 7, 1, Edx, 5, Ymm},
    {"avxvnniint16", 7, 1, Edx, 10, Ymm},
    {"avx10.1", 7, 1, Edx, 19, Zmm},
    {"egpr", 7, 1, Edx, 21, Apx},
    {"avx10.2", 0x24, 0, Ebx, 1, Zmm}, // The low byte is a version; 2 and 3 have this bit.
    {"sahf", extendedLeaves + 1, 0, Ecx, 0, Legacy},
    {"lzcnt", extendedLeaves + 1, 0, Ecx, 5, Legacy},
    {"sse4a", extendedLeaves + 1, 0, Ecx, 6, Legacy},
    {"xop", extendedLeaves + 1, 0, Ecx, 11, Ymm},
    {"fma4", extendedLeaves + 1, 0, Ecx, 16, Ymm},
    {"tbm", extendedLeaves + 1, 0, Ecx, 21, Legacy},
};

} // namespace modelc::runtime::x86

namespace modelc::runtime::aarch64 {

/// Entries of the auxiliary vector. Linux only sets the bits of what it supports too.
enum Capabilities : uint8_t { Hwcap = 16, Hwcap2 = 26 };

struct Feature {
  const char *name;
  Capabilities word;
  uint8_t bit;
};

inline constexpr Feature features[] = {
    {"lse", Hwcap, 8},    {"fullfp16", Hwcap, 10}, {"rdm", Hwcap, 12},     {"dotprod", Hwcap, 20},
    {"sve", Hwcap, 22},   {"sha3", Hwcap, 17},     {"fp16fml", Hwcap, 23}, {"sve2", Hwcap2, 1},
    {"i8mm", Hwcap2, 13}, {"bf16", Hwcap2, 14},
};

} // namespace modelc::runtime::aarch64
