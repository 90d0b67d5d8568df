#include "schedule/zero_points.h"

#include "interpreter/interpreter.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

Exprs conjunctsOf(const Expr &condition) {
  return condition.op() == Op::And
             ? concat(conjunctsOf(condition.operand(0)), conjunctsOf(condition.operand(1)))
             : Exprs{condition};
}

/// `e` with its loads no longer switched off by `condition`. They keep any other predicate.
Expr unguarded(const Expr &e, const Expr &condition) {
  const Exprs dropped = conjunctsOf(condition);
  return rewriteLoads(e, [&](const Expr &load) {
    Expr kept = true;
    for (const Expr &test : conjunctsOf(predicateOf(load)))
      if (!std::ranges::contains(dropped, test))
        kept = kept & test;
    return load.source().at(offsetOf(load), 1, kept);
  });
}

/// As the other type of byte, which adds or subtracts 128. Weights are converted now, so that they
/// remain a plain load, unless that has a predicate: the zeros that it gives must move too.
Expr withTopBitInverted(const Expr &byte, DType type) {
  if (byte.op() != Op::Load || !byte.source().constant() || !predicateOf(byte).is(1))
    return bitcast(type, byte ^ cast(byte.dtype(), byteSignBit));
  const Tensor &given = *byte.source().constant();
  Tensor inverted(type, given.extents());
  std::ranges::transform(given.bytes(), inverted.mutableBytes().begin(),
                         [](std::byte bits) { return bits ^ std::byte{byteSignBit}; });
  return Value(byte.source().name(), inverted).at(offsetOf(byte));
}

/// Like uncentered(), but the number is left a byte of `type`.
std::optional<Uncentered> asByte(const Expr &e, DType type) {
  if (e.op() == Op::Cast && e.operand(0).dtype() == type)
    return Uncentered{e.operand(0), cast(DType::Int32, 0)};
  if (e.op() == Op::Cast && isByte(e.operand(0).dtype()))
    return Uncentered{withTopBitInverted(e.operand(0), type),
                      cast(DType::Int32, isSigned(type) ? -byteSignBit : byteSignBit)};
  if (e.op() == Op::Sub)
    return asByte(e.operand(0), type).transform([&](const Uncentered &inner) {
      return Uncentered{inner.number, inner.zeroPoint + e.operand(1)};
    });
  if (e.op() != Op::Select || !e.operand(2).is(0))
    return std::nullopt;
  const Expr &isInside = e.operand(0);
  const std::optional<Uncentered> inner = asByte(e.operand(1), type);
  if (!inner)
    return std::nullopt;
  // The padding needs the zero point too, which is in bounds there unless it varies along with it.
  const Expr zeroPoint = unguarded(inner->zeroPoint, isInside);
  if (dependsOnAny(zeroPoint, collect({isInside}, Op::Variable)))
    return std::nullopt;
  return Uncentered{select(isInside, inner->number, cast(type, zeroPoint)), zeroPoint};
}

/// Whether it is 0 at every point, as it is for symmetric uint8 weights that have become int8.
bool isZeroAlong(Exprs axes, const Expr &zeroPoint) {
  axes = axesUsed(zeroPoint, std::move(axes));
  if (!isKnownWhenCompiling(zeroPoint) || !staticExtents(extentsOf(axes)))
    return zeroPoint.is(0);
  const Tensor values = evaluate(Map{axes, zeroPoint});
  return std::ranges::all_of(values.bytes(), [](std::byte bits) { return bits == std::byte{0}; });
}

/// The sum of `element` over the K axes, from a preparation.
Expr preparedSum(const Gemm &gemm, Exprs axes, const Expr &element, std::string_view role,
                 OperandPacker &packer) {
  axes = axesUsed(element, std::move(axes));
  const Accumulator sum = Accumulator::of(Op::Add, element);
  const Value sums = packer.uninitialized(DType::Int32, extentsOf(axes), role);
  packer.prepare({axes, gemm.reduced, {{sum}}, {{sums, offsetAlong(axes), sum.variable}}});
  return sums.at(offsetAlong(axes));
}

/// Sums the columns of constant weights that int8 holds. The interpreter would take seconds for a
/// large model.
Expr constantColumnSums(const Gemm &gemm, const Expr &number) {
  const Exprs axes = concat(gemm.batches, {gemm.column});
  const Tensor weights = evaluate(
      Map{concat(gemm.batches, gemm.reduced, {gemm.column}), narrowedTo(DType::Int8, number)});
  Tensor sums(DType::Int32, staticExtents(extentsOf(axes)).value());
  const int64_t columns = *gemm.columnCount().asInteger(), depth = *gemm.depth().asInteger();
  const auto *from = reinterpret_cast<const int8_t *>(weights.bytes().data());
  auto *to = reinterpret_cast<uint32_t *>(sums.mutableBytes().data());
  for (int64_t row = 0; row * columns < weights.size(); ++row)
    for (int64_t column = 0; column < columns; ++column)
      to[(row / depth * columns) + column] += from[(row * columns) + column];
  return Value("column_sums", sums).at(offsetAlong(axes));
}

} // namespace

std::optional<Uncentered> uncentered(const Expr &element, DType type) {
  const std::optional<Interval> range = analyzeOperand(element).range();
  if (range && range->min >= lowestValue(type).integer() &&
      range->max <= highestValue(type).integer())
    return Uncentered{element, cast(DType::Int32, 0)};
  std::optional<Uncentered> byte = asByte(element, type);
  if (byte)
    byte->number = cast(DType::Int32, byte->number);
  return byte;
}

bool canFoldZeroPoints(const Gemm &gemm, DType lhsType, DType rhsType) {
  const auto suits = [&](const Expr &element, DType type) {
    const std::optional<Uncentered> parts = uncentered(element, type);
    return parts && !dependsOnAny(parts->zeroPoint, gemm.reduced);
  };
  return suits(gemm.lhs, lhsType) && suits(gemm.rhs, rhsType);
}

Gemm foldZeroPoints(Gemm gemm, DType lhsType, DType rhsType, OperandPacker &packer) {
  const Uncentered lhs = uncentered(gemm.lhs, lhsType).value();
  const Uncentered rhs = uncentered(gemm.rhs, rhsType).value();
  const Exprs rows = concat(gemm.batches, gemm.rows), columns = concat(gemm.batches, {gemm.column});
  Expr sum = gemm.sum;
  if (!isZeroAlong(rows, lhs.zeroPoint)) {
    const Expr columnSum = gemm.constantPartOfRhs() && rhsType == DType::Int8
                               ? constantColumnSums(gemm, rhs.number)
                               : preparedSum(gemm, columns, rhs.number, "column_sums", packer);
    const Expr term = lhs.zeroPoint * columnSum;
    const bool isKnown = lhs.zeroPoint.isConstant() && isKnownWhenCompiling(term);
    sum = sum -
          (isKnown ? packer.constant({columns, term}, "offsets").at(offsetAlong(columns)) : term);
  }
  if (!isZeroAlong(columns, rhs.zeroPoint))
    sum = sum - rhs.zeroPoint * preparedSum(gemm, rows, gemm.lhs, "row_sums", packer);
  gemm.epilogue = storesAt(gemm.epilogue, {gemm.sum}, {sum});
  gemm.lhs = lhs.number;
  gemm.rhs = rhs.number;
  return gemm;
}

} // namespace modelc
