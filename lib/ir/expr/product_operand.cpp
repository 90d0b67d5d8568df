#include "ir/expr/product_operand.h"

#include "ir/expr/rewrite.h"
#include "support/concat.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc {
namespace {

/// Goes by the types of the bytes in `e`, not by their values.
std::optional<Interval> rangeOf(const Expr &e) {
  if (e.isConstant())
    return Interval{*e.asInteger(), *e.asInteger()};
  if (e.op() == Op::Cast) {
    const DType from = e.operand(0).dtype();
    if (!isInteger(from) || byteSize(from) != 1)
      return std::nullopt;
    return Interval{lowestValue(from).integer(), highestValue(from).integer()};
  }
  if (e.op() == Op::Sub)
    if (const auto a = rangeOf(e.operand(0)), b = rangeOf(e.operand(1)); a && b)
      return Interval{a->min - b->max, a->max - b->min};
  if (e.op() == Op::Select)
    if (const auto a = rangeOf(e.operand(1)), b = rangeOf(e.operand(2)); a && b)
      return Interval{std::min(a->min, b->min), std::max(a->max, b->max)};
  return std::nullopt;
}

bool isCheapParameter(const Expr &parameter) {
  const Expr stored = withoutCasts(parameter);
  if (stored.op() != Op::Load)
    return stored.isConstant();
  const Value &source = stored.source();
  return source.constant() || source.rank() <= 1 || source.size().is(1);
}

/// Takes one layer off `operand.stored`. False if there is none left.
bool peel(ProductOperand &operand) {
  const Expr e = operand.stored;
  if (e.op() == Op::Select && withoutCasts(e.operand(2)).isConstant()) {
    operand.isPadded = true;
    operand.stored = e.operand(1);
    return true;
  }
  // Arithmetic on bytes wraps, so it applies no zero point or scale.
  const bool isParameter = (e.op() == Op::Sub || e.op() == Op::Mul) && byteSize(e.dtype()) > 1 &&
                           e.dtype() != DType::Index;
  if (isParameter)
    (e.op() == Op::Sub ? operand.zeroPoints : operand.scales).push_back(e.operand(1));
  if (isParameter || e.op() == Op::Cast)
    operand.stored = e.operand(0);
  return operand.stored != e;
}

} // namespace

Expr withoutCasts(const Expr &e) { return e.op() == Op::Cast ? withoutCasts(e.operand(0)) : e; }

Expr narrowedTo(DType type, const Expr &e) {
  if (e.op() == Op::Select && e.operand(2).isConstant())
    return select(e.operand(0), narrowedTo(type, e.operand(1)), cast(type, e.operand(2)));
  return e.op() == Op::Cast && e.operand(0).dtype() == type ? e.operand(0) : cast(type, e);
}

ProductOperand analyzeOperand(const Expr &element) {
  ProductOperand operand{.stored = element};
  do {
    if (!operand.centered.defined() && operand.stored.dtype() == DType::Int32)
      operand.centered = operand.stored;
  } while (peel(operand));
  const DType type = operand.stored.dtype();
  operand.isQuantized = operand.stored.op() == Op::Load && byteSize(type) == 1 &&
                        type != DType::Bool && byteSize(element.dtype()) > 1;
  return operand;
}

std::optional<int64_t> ProductOperand::blockSize(const Expr &axis) const {
  const Exprs parameters = concat(zeroPoints, scales);
  const auto varies = [&](const Substitution &fixed) {
    return std::ranges::any_of(
        parameters, [&](const Expr &e) { return dependsOn(substitute(e, fixed), axis); });
  };
  if (!varies({}))
    return std::nullopt;
  for (const Expr &block : collect(parameters, Op::Div))
    if (block.operand(0) == axis && block.operand(1).isConstant() && !varies({{block, 0}}))
      return block.operand(1).asInteger();
  return 1;
}

std::optional<Interval> ProductOperand::range() const {
  return centered.defined() ? rangeOf(centered) : std::nullopt;
}

bool ProductOperand::isCenteredByte() const {
  const std::optional<Interval> values = range();
  return values && values->min >= -largestCenteredByte && values->max <= largestCenteredByte;
}

bool ProductOperand::hasCheapParameters() const {
  return std::ranges::all_of(concat(zeroPoints, scales), isCheapParameter);
}

std::string describe(const ProductOperand &operand, const Expr &k) {
  const std::optional<int64_t> block = k.defined() ? operand.blockSize(k) : std::nullopt;
  return fmt::format(
      "{}{}{}{}{}", operand.stored.dtype(), operand.zeroPoints.empty() ? "" : ", zero point",
      operand.scales.empty() ? "" : ", scale", block ? fmt::format(", blocks of {}", *block) : "",
      operand.isPadded ? ", padded" : "");
}

} // namespace modelc
