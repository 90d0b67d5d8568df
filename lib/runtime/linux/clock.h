// Reads the monotonic clock, for timeouts and spin waits.
#pragma once

#include "runtime/linux/libc.h"

namespace modelc::runtime {

inline int64_t nanosecondsNow(int clock = libc::clockMonotonic) {
  libc::Time time{};
  libc::clock_gettime(clock, &time);
  return time.seconds * 1'000'000'000 + time.nanoseconds;
}

/// Several times quicker to read, and up to a scheduler's tick behind.
inline int64_t coarseNanosecondsNow() { return nanosecondsNow(libc::clockMonotonicCoarse); }

} // namespace modelc::runtime
