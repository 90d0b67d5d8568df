// The instructions that the thread pool needs and C++ does not offer.
#pragma once

#include <stdint.h>

namespace modelc::runtime {

#ifdef __x86_64__

inline void pauseProcessor() { __builtin_ia32_pause(); }

/// This thread's rounding and flush-to-zero settings.
inline uint64_t currentFloatMode() {
  constexpr uint32_t exceptionFlags = 0x3f;
  return __builtin_ia32_stmxcsr() & ~exceptionFlags;
}

inline void setFloatMode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }

#else

inline void pauseProcessor() { asm volatile("isb"); }

inline uint64_t currentFloatMode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

inline void setFloatMode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }

#endif

} // namespace modelc::runtime
