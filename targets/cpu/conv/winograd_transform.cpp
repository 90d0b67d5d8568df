#include "cpu/conv/winograd_transform.h"

#include "support/concat.h"

#include <cmath>

namespace modelc::cpu {

// Points this close to 1 round several times less than the textbook's 1 and 2.
WinogradTransform::WinogradTransform(int64_t taps, int64_t points)
    : tapCount(taps), zeros(1 - (points % 2)),
      pairs(points <= 4 ? std::vector{1.0} : std::vector{0.625, 1.5}) {}

Exprs WinogradTransform::ofImage(const Exprs &pixels) const {
  const auto apply = [&](const Polynomial &inSquares, size_t first) {
    Expr sum = pixels[first + (2 * (inSquares.size() - 1))];
    for (size_t i = 0; i + 1 < inSquares.size(); ++i)
      sum = sum + pixels[first + (2 * i)] * inSquares[i];
    return sum;
  };
  Exprs values(zeros, apply(withRootsExcept(0), 0));
  for (const double a : pairs) {
    const Expr high = apply(withRootsExcept(a), zeros + 1), low = apply(withRootsExcept(a), zeros);
    values.insert(values.end(), {high + low * a, high + low * -a});
  }
  values.push_back(apply(withRootsExcept(0), zeros));
  return values;
}

std::vector<std::vector<double>> WinogradTransform::ofFilter() const {
  std::vector<double> finite(zeros, 0);
  for (const double a : pairs)
    finite.insert(finite.end(), {a, -a});
  std::vector<std::vector<double>> rows;
  for (const double p : finite) {
    double scale = 1;
    for (const double q : finite)
      scale /= p == q ? 1 : p - q;
    rows.push_back({scale});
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
      const Expr term = (i % 2 == 0 ? plus + minus : plus - minus) * std::pow(pairs[j], i);
      sum = sum.defined() ? sum + term : term;
    }
    results.push_back(sum);
  }
  return results;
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
