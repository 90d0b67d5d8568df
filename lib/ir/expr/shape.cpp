#include "ir/expr/shape.h"

#include "ir/expr/index.h"
#include "support/error.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace modelc {

Shape toShape(const Extents &extents) { return {extents.begin(), extents.end()}; }

std::optional<Extents> staticExtents(const Shape &shape) {
  Extents extents;
  for (const Expr &extent : shape) {
    if (!extent.isConstant())
      return std::nullopt;
    extents.push_back(*extent.asInteger());
  }
  return extents;
}

Expr product(const Shape &shape) {
  return std::ranges::fold_left(shape, Expr(1), std::multiplies());
}

std::string toString(const Shape &shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

Exprs makeAxes(std::string_view prefix, const Shape &shape) {
  Exprs axes;
  for (const Expr &extent : shape)
    axes.push_back(axis(fmt::format("{}{}", prefix, axes.size()), extent));
  return axes;
}

Shape extentsOf(const Exprs &axes) {
  Shape shape(axes.size());
  std::ranges::transform(axes, shape.begin(), &Expr::extent);
  return shape;
}

Indices indicesAlong(const Exprs &axes) {
  Indices indices;
  for (const Expr &a : axes)
    indices.push_back(a.extent().is(1) ? 0 : a);
  return indices;
}

Expr flatten(const Indices &indices, const Shape &shape) {
  invariant(indices.size() == shape.size(), "flattening needs one index per axis");
  Expr position = 0;
  for (size_t i = 0; i < shape.size(); ++i)
    position = recombine(position * shape[i] + indices[i]);
  return position;
}

Indices unflatten(const Expr &position, const Shape &shape) {
  // The outermost index that can vary needs no remainder: the position is in range.
  const size_t outermost =
      std::ranges::find_if(shape, [](const Expr &e) { return !e.is(1); }) - shape.begin();
  Indices indices(shape.size(), 0);
  Expr rest = position;
  for (size_t i = shape.size(); i-- > outermost;) {
    indices[i] = i == outermost ? rest : rest % shape[i];
    rest = rest / shape[i];
  }
  return indices;
}

Expr offsetAlong(const Exprs &axes) { return flatten(indicesAlong(axes), extentsOf(axes)); }

Expr pointCount(const Exprs &axes) { return product(extentsOf(axes)); }

} // namespace modelc
