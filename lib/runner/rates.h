// A kernel's arithmetic and memory traffic per second, where those figures mean something.
#pragma once

#include "runner/profile.h"

namespace modelc {

/// Operations or bytes, and the time that they took. Those of several kernels add up.
struct Rate {
  double amount = 0;
  double milliseconds = 0;
  /// What they would take at the processor's peak, if that is known.
  std::optional<double> leastMilliseconds = 0;

  double billionsPerSecond() const { return amount / milliseconds / 1e6; }
  std::optional<double> shareOfPeak() const;
  Rate &operator+=(const Rate &other);
};

/// Only products have one. Neither rate exists if the time is mostly that of measuring it, or
/// includes a copy.
std::optional<Rate> arithmeticRate(const KernelProfile &kernel, const Profile &profile);
/// Only a kernel that goes through the whole of its tensors has one.
std::optional<Rate> memoryRate(const KernelProfile &kernel, const Profile &profile);

} // namespace modelc
