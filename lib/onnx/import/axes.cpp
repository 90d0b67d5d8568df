#include "onnx/import/axes.h"

#include "support/error.h"

#include <algorithm>
#include <numeric>

namespace modelc {

size_t toAxis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count)
    throw modelError("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

Axes toAxes(const std::vector<int64_t> &axes, size_t rank) {
  Axes result;
  for (const int64_t axis : axes) {
    if (std::ranges::contains(result, toAxis(axis, rank)))
      throw modelError("the axes {} name one axis twice", toString(axes));
    result.push_back(toAxis(axis, rank));
  }
  return result;
}

Axes axisRange(size_t first, size_t end) {
  Axes axes(end - first);
  std::ranges::iota(axes, first);
  return axes;
}

Expr fromEnd(const Expr &position, const Expr &extent) {
  return position + select(position < 0, extent, 0);
}

Expr isWithin(const Expr &position, const Expr &extent) {
  return (position >= 0) & (position < extent);
}

Expr sameShape(const Shape &a, const Shape &b) {
  if (a.size() != b.size())
    return false;
  Expr same = true;
  for (size_t i = 0; i < a.size(); ++i)
    same = same & equal(a[i], b[i]);
  return same;
}

Exprs take(const Exprs &list, size_t count) { return {list.begin(), list.begin() + count}; }
Exprs drop(const Exprs &list, size_t count) { return {list.begin() + count, list.end()}; }

Exprs replaced(Exprs list, size_t axis, const Expr &entry) {
  list[axis] = entry;
  return list;
}

Exprs inserted(Exprs list, size_t axis, const Expr &entry) {
  list.insert(list.begin() + axis, entry);
  return list;
}

Exprs only(const Exprs &list, const Axes &axes) {
  Exprs entries;
  for (const size_t axis : axes)
    entries.push_back(list[axis]);
  return entries;
}

Exprs without(const Exprs &list, const Axes &axes) {
  Exprs entries;
  for (size_t axis = 0; axis < list.size(); ++axis)
    if (!std::ranges::contains(axes, axis))
      entries.push_back(list[axis]);
  return entries;
}

} // namespace modelc
