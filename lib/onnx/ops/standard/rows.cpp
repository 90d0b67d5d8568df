#include "onnx/ops/standard/rows.h"

#include <algorithm>

namespace modelc {

Rows::Rows(Shape shape, Axes axes, bool keepsAxes)
    : shape(std::move(shape)), axes(std::move(axes)), keepsAxes(keepsAxes) {
  std::ranges::sort(this->axes);
}

Exprs Rows::collapse(Exprs list, const Expr &placeholder) const {
  for (const size_t axis : axes)
    list[axis] = placeholder;
  return keepsAxes ? list : without(list, axes);
}

Indices Rows::element(const Indices &row, const Indices &within) const {
  Indices indices = keepsAxes ? without(row, axes) : row;
  for (size_t i = 0; i < axes.size(); ++i)
    indices.insert(indices.begin() + axes[i], within[i]);
  return indices;
}

Value Rows::reduce(Builder &builder, Op combiner, const Builder::Element &term) const {
  if (axes.empty())
    return builder.map(shape, term);
  return builder.reduce(
      combiner, outerShape(), innerShape(),
      [&](const Indices &row, const Indices &within) { return term(element(row, within)); });
}

Expr Rows::mean(const Value &sums, const Indices &row) const {
  return sums(row) / cast(sums.dtype(), length());
}

Value Rows::findExtreme(Builder &builder, Op extreme, const Value &x, bool prefersLast) const {
  const auto body = [&](const Indices &row, const Indices &within) {
    const Expr candidate = widen(x(element(row, within)));
    const Accumulator best = Accumulator::of(extreme, candidate, "best");
    const auto beats = [&](const Expr &a, const Expr &b) {
      const Expr isBeyond = extreme == Op::Max ? a > b : a < b;
      return isFloat(a.dtype()) ? isBeyond | (isNaN(a) & !isNaN(b)) : isBeyond;
    };
    const Expr wins =
        prefersLast ? !beats(best.variable, candidate) : beats(candidate, best.variable);
    const Expr place = variable("place", DType::Int64);
    const Expr here = cast(DType::Int64, flatten(within, innerShape()));
    return std::vector{best, Accumulator{place, 0, select(wins, here, place)}};
  };
  return builder.reduce(outerShape(), innerShape(), body)[1];
}

} // namespace modelc
