// TopK.
#include "ir/expr/typical.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/ranking.h"
#include "onnx/ops/standard/rows.h"
#include "onnx/ops/standard/search.h"

namespace modelc {
namespace {

/// Up to this k, the best elements so far fit in registers, and one pass over a row beats sorting
/// it.
constexpr int64_t maxLeaders = 8;
/// That pass is serial. Beyond this many comparisons, selecting in vectors takes less time.
constexpr int64_t mostSerialComparisons = 8192;

/// The elements of each row, and which of two goes first.
struct Ranking {
  Value x;
  Rows rows;
  bool prefersLargest;

  Expr key(const Indices &row, const Expr &position) const {
    return widen(x(rows.element(row, {position})));
  }
  Expr beats(const Expr &a, const Expr &b) const {
    return prefersLargest ? sortsBefore(b, a) : sortsBefore(a, b);
  }
};

/// Inserts each element into a list of the best `count` so far. Returns their positions.
Value orderOfLeaders(OpContext &op, const Ranking &ranking, int64_t count) {
  const auto body = [&](const Indices &row, const Indices &position) {
    std::vector<Accumulator> leaders;
    // The element being inserted: first the new one, then each one that it displaces.
    Expr key = ranking.key(row, position[0]), place = cast(DType::Int64, position[0]);
    const Expr candidate = key;
    for (int64_t rank = 0; rank < count; ++rank) {
      const Expr heldKey = variable(fmt::format("key{}", rank), key.dtype());
      const Expr heldPlace = variable(fmt::format("place{}", rank), DType::Int64);
      const Expr yields = (position[0] <= rank) | ranking.beats(candidate, heldKey);
      leaders.push_back({heldKey, 0, select(yields, key, heldKey)});
      leaders.push_back({heldPlace, 0, select(yields, place, heldPlace)});
      key = select(yields, heldKey, key);
      place = select(yields, heldPlace, place);
    }
    return leaders;
  };
  const Shape outer = ranking.rows.outerShape();
  const Values leaders = op.reduce(outer, ranking.rows.innerShape(), body);
  return op.map(concat(outer, {count}), [&](const Indices &at) {
    const Indices row = take(at, outer.size());
    Expr place = leaders[1](row);
    for (int64_t rank = 1; rank < count; ++rank)
      place = select(equal(at.back(), rank), leaders[(2 * rank) + 1](row), place);
    return place;
  });
}

Value orderOfBest(OpContext &op, const Ranking &ranking, const Expr &count) {
  const Shape outer = ranking.rows.outerShape();
  const Value keys = op.map(concat(outer, ranking.rows.innerShape()), [&](const Indices &at) {
    const Expr key = sortKey(ranking.key(take(at, outer.size()), at.back()));
    return ranking.prefersLargest ? key : !key;
  });
  return greatestFirst(op, keys, count);
}

Values importTopK(OpContext &op) {
  const Value x = op.input(0);
  const size_t axis = toAxis(op.attr("axis", -1), x.rank());
  const Expr length = x.shape()[axis];
  const Expr k = op.hasInput(1) ? op.scalarIndex(1) : op.attr<int64_t>("k");
  op.require((k >= 0) & (k <= length), "k is {}, but must lie in 0..{}", k, length);
  const Ranking ranking{x, Rows(x.shape(), {axis}), op.flag("largest", true)};
  const int64_t count = k.asInteger().value_or(0);
  const bool keepsLeaders =
      count > 0 && count <= maxLeaders && count * typicalValue(length) <= mostSerialComparisons;
  const Value order =
      keepsLeaders ? orderOfLeaders(op, ranking, count) : orderOfBest(op, ranking, k);
  const auto position = [&](const Indices &at) {
    return positionIn(order(concat(ranking.rows.rowOf(at), {at[axis]})), length);
  };
  const Shape shape = replaced(x.shape(), axis, k);
  return {op.map(shape, [&](const Indices &at) { return x(replaced(at, axis, position(at))); }),
          op.map(shape, position)};
}

} // namespace

Operators sortingOperators() { return {{"TopK", importTopK}}; }

} // namespace modelc
