// The three linear maps of Winograd's minimal filtering F(m, r), along one axis. A convolution is a
// product of polynomials, which are evaluated at a few points, multiplied, and interpolated.
#pragma once

#include "ir/expr/expr.h"

namespace modelc::cpu {

class WinogradTransform {
public:
  /// The points are 0 if there is an even number, then +a and -a for each pair, then infinity.
  /// There may be from 3 to 6.
  WinogradTransform(int64_t taps, int64_t points);
  /// With whole numbers for points. It enlarges a pixel at most 10 times, and ofTaps() a weight 7.
  static WinogradTransform inIntegers(int64_t taps, int64_t points);

  /// r: the filter's side.
  int64_t taps() const { return tapCount; }
  /// m: the results along a tile's side.
  int64_t outputs() const { return points() - taps() + 1; }
  int64_t points() const { return zeros + (2 * std::ssize(pairs)) + 1; }

  /// From as many pixels as there are points, the value at each point.
  Exprs ofImage(const Exprs &pixels) const;
  /// From a filter's taps, the value at each point. It is yet to be divided by that point's
  /// divisor.
  Exprs ofTaps(const Exprs &weights) const;
  std::vector<double> divisors() const;
  /// Both of those in one: for each point, the weight of each tap.
  std::vector<std::vector<double>> ofFilter() const;
  /// From the product at each point, the results.
  Exprs ofProducts(const Exprs &values) const;

private:
  /// Lowest power first.
  using Polynomial = std::vector<double>;

  std::vector<double> finitePoints() const;
  /// The product of x² - a² over the other pairs, as a polynomial in x².
  Polynomial withRootsExcept(double skipped) const;

  int64_t tapCount;
  /// 1 if 0 is a point, else 0.
  int64_t zeros;
  std::vector<double> pairs;
};

/// Applies the divisors of an inIntegers() transform to a square of int32 sums, which may wrap. It
/// multiplies by the inverse of their odd part, and shifts the rest out after interpolating.
struct ExactDivision {
  explicit ExactDivision(const WinogradTransform &transform);

  /// The shift leaves that many fewer bits.
  int64_t largestResult() const { return INT32_MAX >> shift; }

  /// For each point's sum.
  std::vector<int32_t> factors;
  int shift;
};

/// Applies a transform to the columns of a square, then to the rows. Both are in row-major order.
Exprs alongBothAxes(const Exprs &square, int64_t side,
                    const std::function<Exprs(const Exprs &)> &transform);

} // namespace modelc::cpu
