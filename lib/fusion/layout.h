// A layout is an order of axes in memory. Any kernel can read and write any layout, so choosing
// one is only ever about speed.
#pragma once

#include "ir/expr/value.h"

#include <unordered_map>

namespace modelc {

/// Axis numbers, outermost first.
using AxisOrder = std::vector<size_t>;

AxisOrder rowMajor(size_t rank);
AxisOrder channelsLast(size_t rank);
Exprs permuted(const Exprs &items, const AxisOrder &order);

/// If `offset` visits each of [0, size) once as `axes` vary, the order in which it nests them.
std::optional<AxisOrder> nestingOrder(const Expr &offset, const Exprs &axes, const Expr &size);

/// The values of `axes` at which such an offset equals `position`.
Indices pointAt(const Expr &position, const Exprs &axes, const AxisOrder &order);

/// The order of `axes` that walks memory best when evaluating `e`, whose loads have offsets.
AxisOrder orderFollowingLoads(const Expr &e, const Exprs &axes);

/// The layout of each value. Row-major unless set.
class Layouts {
public:
  /// The first choice for a value stands.
  void set(const Value &value, AxisOrder order) { orders.emplace(value, std::move(order)); }
  void merge(Layouts other) { orders.merge(other.orders); }
  AxisOrder of(const Value &value) const;
  Expr offset(const Value &value, const Indices &indices) const;
  /// `e` with the indices of each load turned into an offset.
  Expr withOffsets(const Expr &e) const;

private:
  std::unordered_map<Value, AxisOrder> orders;
};

/// Whether a load reads a constant that can be laid out to suit it, unlike a table that the data
/// picks from.
bool isRearrangeable(const Expr &load);

} // namespace modelc
