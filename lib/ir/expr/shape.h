// Helpers for shapes whose extents may be symbolic, and for the row-major indices into them.
#pragma once

#include "ir/expr/value.h"
#include "support/concat.h"

namespace modelc {

Shape toShape(const Extents &extents);
/// The extents, if none is symbolic.
std::optional<Extents> staticExtents(const Shape &shape);
Expr product(const Shape &shape);
/// "[batch,3]".
std::string toString(const Shape &shape);

/// An axis for each extent, named `prefix`0, `prefix`1, ...
Exprs makeAxes(std::string_view prefix, const Shape &shape);
Shape extentsOf(const Exprs &axes);
/// The axes, with 0 in place of those whose extent is 1.
Indices indicesAlong(const Exprs &axes);

/// The row-major position of an element, and the reverse.
Expr flatten(const Indices &indices, const Shape &shape);
Indices unflatten(const Expr &position, const Shape &shape);
/// The row-major position of a point of these axes.
Expr offsetAlong(const Exprs &axes);
/// How many points they have.
Expr pointCount(const Exprs &axes);

} // namespace modelc
