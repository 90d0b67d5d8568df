// Decides from noisy measurements whether one thing is faster than another.
#pragma once

#include <cstddef>
#include <vector>

namespace modelc {

/// A rival's times over a baseline's. The two times of a ratio are taken one right after the other,
/// so a drift in the machine's speed cancels.
class Ratios {
public:
  void add(double ratio);
  size_t size() const { return sorted.size(); }

  /// Infinite if there are none.
  double median() const;
  /// Whether more of them are below 1 than chance explains, by this many standard deviations. That
  /// is the sign test, which a few wild measurements cannot sway.
  bool showGain(double deviations) const;

private:
  std::vector<double> sorted;
};

} // namespace modelc
