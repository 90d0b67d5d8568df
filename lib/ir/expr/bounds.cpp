#include "ir/expr/expr_node.h"

#include <algorithm>

namespace modelc {
namespace {

constexpr int64_t limit = Interval::limit;

int64_t saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, -limit, limit));
}

/// A saturated bound means "unbounded", so a minimum may only saturate downwards, and a maximum
/// upwards.
Interval widened(int64_t min, int64_t max) {
  return {std::min(min, limit - 1), std::max(max, 1 - limit)};
}

Interval add(Interval a, Interval b) {
  return widened(a.min == -limit || b.min == -limit ? -limit : saturate(__int128{a.min} + b.min),
                 a.max == limit || b.max == limit ? limit : saturate(__int128{a.max} + b.max));
}

Interval multiply(Interval a, Interval b) {
  const auto times = [](int64_t x, int64_t y) { return saturate(__int128{x} * y); };
  const auto [min, max] = std::minmax(
      {times(a.min, b.min), times(a.min, b.max), times(a.max, b.min), times(a.max, b.max)});
  return widened(min, max);
}

Interval divide(Interval a, Interval b) {
  const int64_t least = std::max<int64_t>(b.min, 1);
  const int64_t most = std::max<int64_t>(b.max, 1);
  return {a.min == -limit ? -limit : floorDivide(a.min, a.min < 0 ? least : most),
          a.max == limit ? limit : floorDivide(a.max, a.max < 0 ? most : least)};
}

Interval below(const Expr &extent) {
  const int64_t most = extent.bounds().max;
  return {0, most == limit ? limit : std::max<int64_t>(most - 1, 0)};
}

Interval rangeOf(DType type) {
  if (isFloat(type) || byteSize(type) == 8)
    return {};
  return {lowestValue(type).integer(), highestValue(type).integer()};
}

} // namespace

Interval deriveBounds(const ExprNode &node) {
  const auto operand = [&](size_t i) { return node.operands[i].bounds(); };
  const auto fold = [&](Interval (*combine)(Interval, Interval)) {
    Interval result = operand(0);
    for (size_t i = 1; i < node.operands.size(); ++i)
      result = combine(result, operand(i));
    return result;
  };
  switch (node.op) {
  case Op::Constant:
    return widened(saturate(node.scalar.integer()), saturate(node.scalar.integer()));
  case Op::Symbol:
    return node.bounds;
  case Op::Variable:
    return node.extent.defined() ? below(node.extent) : node.bounds;
  case Op::Checked:
    return below(node.operands[2]);
  case Op::Cast:
    return rangeOf(node.operands[0].dtype());
  case Op::Add:
    return fold(add);
  case Op::Mul:
    return fold(multiply);
  case Op::Div:
    return fold(divide);
  case Op::Mod:
    return {0, std::min(below(node.operands[1]).max, operand(0).min < 0 ? limit : operand(0).max)};
  case Op::Min:
    return {std::min(operand(0).min, operand(1).min), std::min(operand(0).max, operand(1).max)};
  case Op::Max:
    return {std::max(operand(0).min, operand(1).min), std::max(operand(0).max, operand(1).max)};
  case Op::Select:
    return {std::min(operand(1).min, operand(2).min), std::max(operand(1).max, operand(2).max)};
  default:
    return {};
  }
}

} // namespace modelc
