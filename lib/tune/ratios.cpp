#include "tune/ratios.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace modelc {

void Ratios::add(double ratio) { sorted.insert(std::ranges::upper_bound(sorted, ratio), ratio); }

double Ratios::median() const {
  if (sorted.empty())
    return std::numeric_limits<double>::infinity();
  return (sorted[(size() - 1) / 2] + sorted[size() / 2]) / 2;
}

bool Ratios::showGain(double deviations) const {
  const auto gains = static_cast<double>(std::ranges::lower_bound(sorted, 1.0) - sorted.begin());
  const auto count = static_cast<double>(size());
  return 2 * gains >= count + 1 + (deviations * std::sqrt(count));
}

} // namespace modelc
