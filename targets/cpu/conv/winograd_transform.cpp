#include "cpu/conv/winograd_transform.h"

#include "support/concat.h"

#include <cmath>

namespace modelc::cpu {

Exprs WinogradTransform::ofImage(const Exprs &pixels) const {
  const auto apply = [&](const Polynomial &inSquares, size_t first) {
    Expr sum = pixels[first + (2 * (inSquares.size() - 1))];
    for (size_t i = 0; i + 1 < inSquares.size(); ++i)
      sum = sum + pixels[first + (2 * i)] * inSquares[i];
    return sum;
  };
  Exprs values{apply(withRootsExcept(0), 0)};
  for (const double a : pairs) {
    const Expr even = apply(withRootsExcept(a), 2), odd = apply(withRootsExcept(a), 1);
    values.insert(values.end(), {even + odd * a, even + odd * -a});
  }
  values.push_back(apply(withRootsExcept(0), 1));
  return values;
}

auto WinogradTransform::ofFilter() const -> std::vector<std::array<double, taps>> {
  std::vector<double> finite{0};
  for (const double a : pairs)
    finite.insert(finite.end(), {a, -a});
  std::vector<std::array<double, taps>> rows;
  for (const double p : finite) {
    double scale = 1;
    for (const double q : finite)
      scale /= p == q ? 1 : p - q;
    rows.push_back({scale, scale * p, scale * p * p});
  }
  rows.push_back({0, 0, 1});
  return rows;
}

Exprs WinogradTransform::ofProducts(const Exprs &values) const {
  Exprs results;
  for (int64_t i = 0; i < outputs(); ++i) {
    Expr sum = i == 0 ? values.front() : i + 1 == outputs() ? values.back() : Expr();
    for (size_t j = 0; j < pairs.size(); ++j) {
      const Expr &plus = values[(2 * j) + 1], &minus = values[(2 * j) + 2];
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
