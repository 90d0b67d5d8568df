#include "cpu/conv/winograd_transform.h"

#include "support/concat.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

namespace modelc::cpu {
namespace {

/// For an integer, the factor must be whole.
Expr times(const Expr &x, double factor) { return x * cast(x.dtype(), factor); }

} // namespace

// Points this close to 1 round several times less than the textbook's 1 and 2.
WinogradTransform::WinogradTransform(int64_t taps, int64_t points)
    : tapCount(taps), zeros(1 - (points % 2)),
      pairs(points <= 4 ? std::vector{1.0} : std::vector{0.625, 1.5}) {}

WinogradTransform WinogradTransform::inIntegers(int64_t taps, int64_t points) {
  WinogradTransform transform(taps, points);
  std::ranges::iota(transform.pairs, 1);
  return transform;
}

Exprs WinogradTransform::ofImage(const Exprs &pixels) const {
  const auto apply = [&](const Polynomial &inSquares, size_t first) {
    Expr sum = pixels[first + (2 * (inSquares.size() - 1))];
    for (size_t i = 0; i + 1 < inSquares.size(); ++i)
      sum = sum + times(pixels[first + (2 * i)], inSquares[i]);
    return sum;
  };
  Exprs values(zeros, apply(withRootsExcept(0), 0));
  for (const double a : pairs) {
    const Expr high = apply(withRootsExcept(a), zeros + 1), low = apply(withRootsExcept(a), zeros);
    values.insert(values.end(), {high + times(low, a), high + times(low, -a)});
  }
  values.push_back(apply(withRootsExcept(0), zeros));
  return values;
}

Exprs WinogradTransform::ofTaps(const Exprs &weights) const {
  Exprs values(zeros, weights.front());
  for (const double a : pairs) {
    std::array terms{weights[0], times(weights[1], a)};
    for (size_t i = 2; i < weights.size(); ++i)
      terms[i % 2] = terms[i % 2] + times(weights[i], std::pow(a, i));
    const auto &[even, odd] = terms;
    values.insert(values.end(), {even + odd, even - odd});
  }
  values.push_back(weights.back());
  return values;
}

std::vector<double> WinogradTransform::divisors() const {
  std::vector<double> products;
  for (const double p : finitePoints()) {
    products.push_back(1);
    for (const double q : finitePoints())
      products.back() *= p == q ? 1 : p - q;
  }
  products.push_back(1);
  return products;
}

std::vector<std::vector<double>> WinogradTransform::ofFilter() const {
  std::vector<std::vector<double>> rows;
  for (const auto &[p, divisor] : std::views::zip(finitePoints(), divisors())) {
    rows.push_back({1 / divisor});
    while (std::ssize(rows.back()) < taps())
      rows.back().push_back(rows.back().back() * p);
  }
  rows.emplace_back(taps(), 0).back() = 1;
  return rows;
}

Exprs WinogradTransform::ofProducts(const Exprs &values) const {
  Exprs results;
  for (int64_t i = 0; i < outputs(); ++i) {
    Expr sum = i < zeros ? values.front() : i + 1 == outputs() ? values.back() : Expr();
    for (size_t j = 0; j < pairs.size(); ++j) {
      const Expr &plus = values[zeros + (2 * j)], &minus = values[zeros + (2 * j) + 1];
      const Expr term = times(i % 2 == 0 ? plus + minus : plus - minus, std::pow(pairs[j], i));
      sum = sum.defined() ? sum + term : term;
    }
    results.push_back(sum);
  }
  return results;
}

std::vector<double> WinogradTransform::finitePoints() const {
  std::vector<double> finite(zeros, 0);
  for (const double a : pairs)
    finite.insert(finite.end(), {a, -a});
  return finite;
}

WinogradTransform::Polynomial WinogradTransform::withRootsExcept(double skipped) const {
  Polynomial product{1};
  for (const double a : pairs) {
    if (a == skipped)
      continue;
    product.insert(product.begin(), 0);
    for (size_t i = 0; i + 1 < product.size(); ++i)
      product[i] -= a * a * product[i + 1];
  }
  return product;
}

ExactDivision::ExactDivision(const WinogradTransform &transform) {
  const std::vector<double> divisors = transform.divisors();
  // The largest is a multiple of the others.
  const double common = std::ranges::max(divisors);
  const auto whole = static_cast<uint32_t>(common * common);
  shift = std::countr_zero(whole);
  const uint32_t odd = whole >> shift;
  uint32_t inverse = odd;
  while (odd * inverse != 1)
    inverse *= 2 - (odd * inverse); // Newton's method.
  for (const double row : divisors)
    for (const double column : divisors)
      factors.push_back(
          std::bit_cast<int32_t>(inverse * static_cast<int32_t>(whole / (row * column))));
}

Exprs alongBothAxes(const Exprs &square, int64_t side,
                    const std::function<Exprs(const Exprs &)> &transform) {
  std::vector<Exprs> rows;
  for (int64_t x = 0; x < side; ++x) {
    Exprs column;
    for (int64_t y = 0; y < side; ++y)
      column.push_back(square[(y * side) + x]);
    column = transform(column);
    rows.resize(column.size());
    for (size_t y = 0; y < column.size(); ++y)
      rows[y].push_back(column[y]);
  }
  Exprs result;
  for (const Exprs &row : rows)
    result = concat(std::move(result), transform(row));
  return result;
}

} // namespace modelc::cpu
