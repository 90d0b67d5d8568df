#include "fusion/layout.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>
#include <numeric>

namespace modelc {

AxisOrder rowMajor(size_t rank) {
  AxisOrder order(rank);
  std::ranges::iota(order, 0);
  return order;
}

AxisOrder channelsLast(size_t rank) {
  AxisOrder order = rowMajor(rank);
  std::ranges::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Exprs permuted(const Exprs &items, const AxisOrder &order) {
  Exprs result;
  for (const size_t position : order)
    result.push_back(items[position]);
  return result;
}

std::optional<AxisOrder> nestingOrder(const Expr &offset, const Exprs &axes, const Expr &size) {
  AxisOrder order;
  AxisOrder unplaced;
  for (size_t i = 0; i < axes.size(); ++i)
    (axes[i].extent().is(1) ? order : unplaced).push_back(i);

  const size_t unitCount = order.size();
  Expr stride = 1;
  Expr rest = offset;
  while (!unplaced.empty()) {
    const auto next = std::ranges::find_if(
        unplaced, [&](size_t i) { return strideOf(offset, axes[i]) == stride; });
    if (next == unplaced.end())
      return std::nullopt;
    order.insert(order.begin() + unitCount, *next);
    rest = rest - stride * axes[*next];
    stride = stride * axes[*next].extent();
    unplaced.erase(next);
  }
  return rest.is(0) && stride == size ? std::optional(order) : std::nullopt;
}

Indices pointAt(const Expr &position, const Exprs &axes, const AxisOrder &order) {
  const Indices nested = unflatten(position, extentsOf(permuted(axes, order)));
  Indices point(axes.size());
  for (size_t i = 0; i < order.size(); ++i)
    point[order[i]] = nested[i];
  return point;
}

bool isRearrangeable(const Expr &load) {
  return load.source().constant() && !offsetOf(load).readsMemory();
}

AxisOrder orderFollowingLoads(const Expr &e, const Exprs &axes) {
  Exprs loads = collect({e}, Op::Load);
  std::erase_if(loads, isRearrangeable);
  for (const Expr &load : loads)
    if (auto order = nestingOrder(offsetOf(load), axes, load.source().size()))
      return *order;

  // Otherwise follow the load that varies along the most axes, as far as its innermost one.
  const auto variation = [&](const Expr &load) {
    return std::ranges::count_if(axes, [&](const Expr &a) { return dependsOn(load, a); });
  };
  AxisOrder order = rowMajor(axes.size());
  if (loads.empty())
    return order;
  const Expr offset = offsetOf(std::ranges::max(loads, {}, variation));
  std::ranges::stable_partition(order, [&](size_t i) { return strideOf(offset, axes[i]) != 1; });
  return order;
}

AxisOrder Layouts::of(const Value &value) const {
  const auto found = orders.find(value);
  return found == orders.end() ? rowMajor(value.rank()) : found->second;
}

Expr Layouts::offset(const Value &value, const Indices &indices) const {
  const AxisOrder order = of(value);
  return flatten(permuted(indices, order), permuted(value.shape(), order));
}

Expr Layouts::withOffsets(const Expr &e) const {
  return rewriteLoads(e, [&](const Expr &part) {
    return part.source().at(offset(part.source(), indicesOf(part)), 1, predicateOf(part));
  });
}

} // namespace modelc
