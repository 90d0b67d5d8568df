// What the core knows of the system under it: Linux, or none, as in a WebAssembly module and on a
// microcontroller. Memory, weights, threads and the choice of a CPU level are defined once for
// each. Smaller differences are tests of these constants.
#pragma once

#include "runtime/core/program.h"

namespace modelc::runtime {

#ifdef __linux__
inline constexpr bool hasOperatingSystem = true;
#else
inline constexpr bool hasOperatingSystem = false;
#endif

#ifdef __thumb__
inline constexpr bool isMicrocontroller = true;
#else
inline constexpr bool isMicrocontroller = false;
#endif

/// Every block of host memory starts at a multiple of this.
inline constexpr int64_t hostAlignment =
    isMicrocontroller ? microcontrollerAlignment : bufferAlignment;

/// Beyond the address space, yet small enough that sums of sizes cannot overflow.
inline constexpr int64_t largestBuffer = sizeof(void *) == 8 ? int64_t{1} << 48 : UINT32_MAX;

/// Points to a part of the CUDA runtime. Without an operating system it is known to be null, so
/// the code behind a test of it is left out.
template <class T> class GpuPointer {
public:
  GpuPointer(T *pointer = nullptr) : pointer(pointer) {}

  operator T *() const { return hasOperatingSystem ? pointer : nullptr; }
  T *operator->() const { return *this; }

private:
  T *pointer;
};

} // namespace modelc::runtime
