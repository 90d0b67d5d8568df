#include "kernel/vectorize.h"

#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"

#include <algorithm>

namespace modelc {
namespace {

/// The widest access of a GPU thread.
constexpr int64_t maxAccessBytes = 16;
/// Positions this far apart compare alike in every lane, so their distance may be clamped to it.
constexpr int64_t farApart = 1 << 30;

/// If `e` is a position as an integer, by how much it grows from lane to lane.
std::optional<Expr> stepOfRamp(const Expr &e, const Expr &lane) {
  if (e.op() != Op::Cast || e.operand(0).dtype() != DType::Index ||
      (e.dtype() != DType::Int32 && e.dtype() != DType::Int64))
    return std::nullopt;
  return strideOf(e.operand(0), lane);
}

/// A comparison of positions, as one of int32 vectors. Nothing if it is better done lane by lane.
std::optional<Expr> compareRamp(const Expr &e, const Expr &lane, int lanes) {
  if (!isComparison(e.op()) || e.operand(0).dtype() != DType::Index)
    return std::nullopt;
  const Expr difference = e.operand(1) - e.operand(0);
  const std::optional<int64_t> step = strideOf(difference, lane).and_then(&Expr::asInteger);
  const Expr first = substitute(difference, {lane}, {0});
  if (!step || first.isConstant() || std::abs(*step) >= farApart / lanes)
    return std::nullopt;
  Exprs ramp;
  for (int i = 0; i < lanes; ++i)
    ramp.push_back(cast(DType::Int32, -i * *step));
  return binary(e.op(), pack(ramp),
                splat(cast(DType::Int32, clamp(first, -farApart, farApart)), lanes));
}

/// Whether this conversion makes an index of a byte that is computed, and not just loaded.
bool isTableIndex(const Expr &conversion) {
  const Expr &byte = conversion.operand(0);
  return conversion.dtype() == DType::Index && isByte(byte.dtype()) && byte.op() == Op::Cast;
}

} // namespace

Vectorizer::Vectorizer(int lanes, VectorStyle style)
    : laneCount(lanes), style(style), laneAxis(lanes == 1 ? 0 : axis("lane", lanes)) {}

Expr Vectorizer::atLane(const Expr &e, int lane) const { return substitute(e, {laneAxis}, {lane}); }

Expr Vectorizer::laneByLane(const Expr &e) const {
  Exprs elements;
  for (int i = 0; i < laneCount; ++i)
    elements.push_back(atLane(e, i));
  return pack(std::move(elements));
}

int Vectorizer::lanesPerAccess(const Expr &offset, const Expr &predicate, DType type) const {
  if (strideOf(offset, laneAxis) != 1)
    return 1;
  if (style == VectorStyle::Simd)
    return laneCount;
  const int lanes = std::min<int>(laneCount, maxAccessBytes / byteSize(type));
  return provablyDivisible(atLane(offset, 0), lanes) && !dependsOn(predicate, laneAxis) ? lanes : 1;
}

Expr Vectorizer::widenLoads(const Expr &e) const {
  return rewriteLoads(e, [&](const Expr &part) {
    if (part.lanes() > 1)
      return part;
    const int lanes = lanesPerAccess(offsetOf(part), predicateOf(part), part.dtype());
    if (lanes == 1)
      return part;
    const Expr start = atLane(offsetOf(part), 0) + laneAxis / lanes * lanes;
    return extract(part.source().at(start, lanes, widenArithmetic(predicateOf(part))),
                   laneAxis % lanes);
  });
}

/// Leaves what is the same in all lanes a scalar.
Expr Vectorizer::widenArithmetic(const Expr &e) const {
  Substitution done;
  const std::function<Expr(const Expr &)> widen = [&](const Expr &part) {
    if (const auto found = done.find(part); found != done.end())
      return found->second;
    if (!dependsOn(part, laneAxis))
      return done[part] = part;
    if (part.op() == Op::Extract)
      return part.operand(0);
    if (const std::optional<Expr> step = stepOfRamp(part, laneAxis))
      return done[part] = atLane(part, 0) + laneByLane(cast(part.dtype(), laneAxis * *step));
    if (const std::optional<Expr> mask = compareRamp(part, laneAxis, laneCount))
      return done[part] = *mask;
    Exprs operands = part.operands();
    if (part.op() == Op::Load || std::ranges::contains(operands, DType::Index, &Expr::dtype)) {
      // The bytes that are looked up in a table are still computed as a vector.
      Substitution bytes;
      for (const Expr &index : collect({part}, Op::Cast))
        if (const Expr &byte = index.operand(0); isTableIndex(index) && dependsOn(byte, laneAxis))
          bytes[byte] = extract(widen(byte), laneAxis);
      return done[part] = laneByLane(substitute(part, bytes));
    }
    std::ranges::transform(operands, operands.begin(), widen);
    return done[part] = withOperands(part, std::move(operands));
  };
  return widen(e);
}

Expr Vectorizer::operator()(const Expr &e) const {
  if (laneCount == 1)
    return e;
  if (style == VectorStyle::AlignedAccesses)
    return laneByLane(widenLoads(e));
  const Expr widened = widenArithmetic(widenLoads(e));
  return widened.lanes() == 1 ? splat(widened, laneCount) : widened;
}

Stores Vectorizer::operator()(const Stores &stores) const {
  if (laneCount == 1)
    return stores;
  Stores result;
  for (const auto &[buffer, offset, value, predicate] : stores) {
    const Expr vector = (*this)(value);
    const int lanes = lanesPerAccess(offset, predicate, buffer.dtype());
    if (lanes == laneCount) {
      const Expr mask = widenArithmetic(predicate);
      result.push_back({buffer, atLane(offset, 0), vector, uniformValue(mask).value_or(mask)});
      continue;
    }
    for (int first = 0; first < laneCount; first += lanes) {
      Exprs elements;
      for (int i = first; i < first + lanes; ++i)
        elements.push_back(extract(vector, i));
      result.push_back({buffer, atLane(offset, first), pack(elements), atLane(predicate, first)});
    }
  }
  return result;
}

Expr combineLanes(Op combiner, const Expr &vector) {
  if (vector.lanes() == 1)
    return vector;
  Exprs low, high;
  for (int i = 0; i < vector.lanes() / 2; ++i) {
    low.push_back(extract(vector, i));
    high.push_back(extract(vector, i + (vector.lanes() / 2)));
  }
  return combineLanes(combiner, binary(combiner, pack(low), pack(high)));
}

} // namespace modelc
