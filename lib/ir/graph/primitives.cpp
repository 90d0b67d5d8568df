#include "ir/graph/primitives.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/graph/forest.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace modelc {
std::optional<Expr> identityOf(Op combiner, DType type) {
  switch (combiner) {
  case Op::Add:
    return cast(type, 0);
  case Op::Mul:
    return cast(type, 1);
  case Op::Min:
    return constant(type, highestValue(type));
  case Op::Max:
    return constant(type, lowestValue(type));
  default:
    return std::nullopt;
  }
}

Expr Map::at(const Indices &indices) const { return substitute(value, axes, indices); }

Accumulator Accumulator::of(Op combiner, const Expr &element, std::string name) {
  const Expr total = modelc::variable(std::move(name), element.dtype());
  return {total, identityOf(combiner, element.dtype()).value(), binary(combiner, total, element)};
}

bool Accumulator::isAssociative() const {
  if (identityOf(combiner(), variable.dtype()) != initial || next.operand(0) != variable)
    return false;
  return !dependsOn(element(), variable);
}

Reduce MatMul::asReduce() const { return {axes, reduced, {Accumulator::of(Op::Add, lhs * rhs)}}; }

MatMul Conv::asMatMul() const {
  const Shape imageShape = extentsOf(image.axes);
  const Shape filterShape = extentsOf(filter.axes);
  Shape outer{shape[0]};
  outer.insert(outer.end(), shape.begin() + 2, shape.end());
  const Exprs axes = makeAxes("i", concat(outer, {groups, shape[1] / groups}));
  const Exprs reduced =
      makeAxes("r", concat(Shape(filterShape.begin() + 2, filterShape.end()), {filterShape[1]}));

  const Indices result = resultIndices(axes);
  const Indices taps = indicesAlong(reduced);
  const Expr &group = axes[axes.size() - 2];
  Indices pixel{result[0], group * filterShape[1] + taps.back()};
  Indices weight{result[1], taps.back()};
  Expr inside = true;
  for (size_t i = 0; i < windows.size(); ++i) {
    const auto &[stride, dilation, padBefore] = windows[i];
    const Expr position = result[i + 2] * stride + taps[i] * dilation - padBefore;
    inside = inside & (position >= 0) & (position < imageShape[i + 2]);
    pixel.push_back(position);
    weight.push_back(taps[i]);
  }
  return {axes, reduced, guarded(inside, image.at(pixel), 0), filter.at(weight)};
}

Indices Conv::resultIndices(const Exprs &matMulAxes) const {
  const Indices point = indicesAlong(matMulAxes);
  const Expr &group = point[point.size() - 2], &channelInGroup = point.back();
  Indices indices{point[0], group * (shape[1] / groups) + channelInGroup};
  indices.insert(indices.end(), point.begin() + 1, point.end() - 2);
  return indices;
}

Shape TreeEnsemble::shape() const { return {rows(), forest->targetCount}; }

Expr TreeEnsemble::flops() const {
  const size_t trees = forest->roots.size();
  return rows() * (trees * (std::bit_width(forest->branches.size() / trees) + forest->width()));
}

std::string toString(const Forest &forest) {
  return fmt::format("{} trees with {} branches, combined by {}", forest.roots.size(),
                     forest.branches.size(), spelling(forest.combiner));
}

} // namespace modelc
