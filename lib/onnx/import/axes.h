// Resolves ONNX's negative axes and positions, and edits lists that have an entry per axis.
#pragma once

#include "ir/expr/value.h"

namespace modelc {

using Axes = std::vector<size_t>;

/// A negative axis counts from the end. One that is out of range is a model error.
size_t toAxis(int64_t axis, size_t rank);
/// The same for a list, which must have no repeats.
Axes toAxes(const std::vector<int64_t> &axes, size_t rank);
/// `first`, `first` + 1, ... up to but not including `end`.
Axes axisRange(size_t first, size_t end);

/// A negative position counts from the end.
Expr fromEnd(const Expr &position, const Expr &extent);
/// The condition that `position` lies in [0, extent).
Expr isWithin(const Expr &position, const Expr &extent);
/// The condition that two shapes are equal.
Expr sameShape(const Shape &a, const Shape &b);

Exprs take(const Exprs &list, size_t count);
Exprs drop(const Exprs &list, size_t count);
Exprs replaced(Exprs list, size_t axis, const Expr &entry);
Exprs inserted(Exprs list, size_t axis, const Expr &entry);
/// The entries at these axes, in their order, and all the others.
Exprs only(const Exprs &list, const Axes &axes);
Exprs without(const Exprs &list, const Axes &axes);

} // namespace modelc
