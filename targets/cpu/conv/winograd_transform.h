// The three linear maps of Winograd's minimal filtering F(m, 3), along one axis. A convolution is a
// product of polynomials, which are evaluated at a few points, multiplied, and interpolated.
#pragma once

#include "ir/expr/expr.h"

#include <array>

namespace modelc::cpu {

class WinogradTransform {
public:
  static constexpr int64_t taps = 3;

  /// The points are 0, then +a and -a for each of `pairs`, then infinity.
  explicit WinogradTransform(std::vector<double> pairs) : pairs(std::move(pairs)) {}

  /// m: the results along a tile's side.
  int64_t outputs() const { return 2 * std::ssize(pairs); }
  int64_t points() const { return outputs() + 2; }

  /// From as many pixels as there are points, the value at each point.
  Exprs ofImage(const Exprs &pixels) const;
  /// For each point, the weight of each tap.
  std::vector<std::array<double, taps>> ofFilter() const;
  /// From the product at each point, the results.
  Exprs ofProducts(const Exprs &values) const;

private:
  /// Lowest power first.
  using Polynomial = std::vector<double>;

  /// The product of x² - a² over the other pairs, as a polynomial in x².
  Polynomial withRootsExcept(double skipped) const;

  std::vector<double> pairs;
};

/// Applies a transform to the columns of a square, then to the rows. Both are in row-major order.
Exprs alongBothAxes(const Exprs &square, int64_t side,
                    const std::function<Exprs(const Exprs &)> &transform);

} // namespace modelc::cpu
