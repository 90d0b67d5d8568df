#include "ir/expr/product_operand.h"

#include <algorithm>

namespace modelc {
namespace {

Expr withoutCasts(const Expr &e) { return e.op() == Op::Cast ? withoutCasts(e.operand(0)) : e; }

std::optional<Interval> rangeByForm(const Expr &e) {
  if (e.isConstant())
    return Interval{*e.asInteger(), *e.asInteger()};
  if (e.op() == Op::Cast) {
    const DType from = e.operand(0).dtype();
    if (!isInteger(from) || byteSize(from) != 1)
      return std::nullopt;
    return Interval{lowestValue(from).integer(), highestValue(from).integer()};
  }
  if (e.op() != Op::Sub && e.op() != Op::Select)
    return std::nullopt;
  const auto a = rangeByForm(e.operands().end()[-2]), b = rangeByForm(e.operands().back());
  if (!a || !b)
    return std::nullopt;
  return e.op() == Op::Sub ? Interval{a->min - b->max, a->max - b->min}
                           : Interval{std::min(a->min, b->min), std::max(a->max, b->max)};
}

bool isScaleOrZeroPoint(const Expr &e) {
  const Expr stored = withoutCasts(e);
  if (stored.op() != Op::Load)
    return stored.isConstant();
  const Value &source = stored.source();
  return source.constant() || source.rank() <= 1 || source.size().is(1);
}

} // namespace

bool isCenteredByte(const Expr &e) {
  const auto range = e.dtype() == DType::Int32 ? rangeByForm(e) : std::nullopt;
  return range && range->min >= -largestCenteredByte && range->max <= largestCenteredByte;
}

bool isDequantization(const Expr &e) {
  if (byteSize(e.dtype()) == 1)
    return false;
  const Expr inner = withoutCasts(e);
  if (inner.op() == Op::Sub || inner.op() == Op::Mul)
    return isScaleOrZeroPoint(inner.operand(1)) && isDequantization(inner.operand(0));
  return inner.op() == Op::Load && byteSize(inner.dtype()) == 1 && inner.dtype() != DType::Bool;
}

} // namespace modelc
