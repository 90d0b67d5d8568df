#include "onnx/ops/standard/ranking.h"

#include "onnx/import/axes.h"
#include "onnx/ops/standard/search.h"

namespace modelc {
namespace {

/// Blocks are counted in vectors and added up serially. Each entry of a list then walks one block.
constexpr int64_t blockLength = 64;
/// Up to here, comparing each key with all the others costs less than another pass of merging.
constexpr int64_t longestRankedRun = 512;
/// A row this short is sorted whole in about the time that it takes to select from it.
constexpr int64_t shortRow = 128;

Shape rowsOf(const Value &keys) { return take(keys.shape(), keys.rank() - 1); }
Indices rowOf(const Indices &at) { return take(at, at.size() - 1); }
Expr oneIf(const Expr &condition) { return cast(DType::Int32, condition); }

Value inWholeBlocks(OpContext &op, const Value &keys) {
  const Expr length = keys.shape().back(), missing = roundUp(length, blockLength) - length;
  if (missing.is(0))
    return keys;
  const Value filler = op.map(concat(rowsOf(keys), {missing}),
                              [&](const Indices &) { return lowestKey(keys.dtype()); });
  return op.concatenate({keys, filler}, keys.rank() - 1);
}

/// Each row's greatest number that `count` of its keys reach, found bit by bit (a radix select).
Value cutoffOf(OpContext &op, const Value &keys, const Expr &count) {
  const DType type = keys.dtype();
  const Shape rows = rowsOf(keys);
  const int64_t bits = bitWidth(type);
  const auto tryBit = [&](const Expr &trip, const Values &states) {
    // The first trip clears the sign, and each later one sets a bit.
    const auto raised = [&](const Indices &row) {
      return states[0](row) ^ (cast(type, 1) << cast(type, bits - 1 - trip));
    };
    const Value reaching = op.reduce(Op::Add, rows, {keys.shape().back()},
                                     [&](const Indices &row, const Indices &position) {
                                       return oneIf(keys(concat(row, position)) >= raised(row));
                                     });
    return Builder::LoopValues{{op.map(rows, [&](const Indices &row) {
      return select(reaching(row) >= cast(DType::Int32, count), raised(row), states[0](row));
    })}};
  };
  const Value lowest = op.map(rows, [&](const Indices &) { return lowestKey(type); });
  return op.loop(bits, {lowest}, tryBit).states[0];
}

/// The positions of the `count` greatest keys. Only equal keys are in order.
Value selectGreatest(OpContext &op, const Value &given, const Expr &count) {
  const Value keys = inWholeBlocks(op, given), cutoff = cutoffOf(op, keys, count);
  const auto isAboveOrAt = [&](const Expr &test, const Indices &row, const Expr &key) {
    return select(equal(test, 0), key > cutoff(row), equal(key, cutoff(row)));
  };
  return Compaction(op, keys, 2, isAboveOrAt).positions(count);
}

/// A stable sort of `length` keys in each row. Within a run, a key's place is the number of those
/// that come before it. The runs are then merged.
Value descendingOrder(OpContext &op, DType type, const Shape &rows, const Expr &length,
                      const Builder::Element &keyAt) {
  const Expr runs = ceilDiv(length, longestRankedRun), run = min(length, longestRankedRun);
  const Shape shape = concat(rows, {runs * run}), inRuns = concat(rows, {runs, run});
  const Value keys = op.map(shape, [&](const Indices &at) {
    return guarded(at.back() < length, keyAt(at), lowestKey(type));
  });
  const auto inSameRun = [&](const Indices &at, const Expr &within) {
    return concat(take(at, rows.size()), {at[rows.size()] * run + within});
  };
  const Value ranks = op.reduce(Op::Add, inRuns, {run}, [&](const Indices &at, const Indices &r) {
    const Expr own = keys(inSameRun(at, at.back())), other = keys(inSameRun(at, r[0]));
    return oneIf((other > own) | (equal(other, own) & (r[0] < at.back())));
  });
  const auto place = [&](const Indices &at, const Indices &) {
    return Builder::Update{inSameRun(at, positionIn(ranks(at), run)),
                           inSameRun(at, at.back()).back()};
  };
  const Value order = op.scatter(naturalOrder(op, shape), inRuns, {}, std::nullopt, place);
  const auto precedes = [&](const Indices &row, const Expr &a, const Expr &b) {
    return keys(concat(row, {a})) > keys(concat(row, {b}));
  };
  return provably(runs <= 1) ? order : sortedOrder(op, order, precedes, longestRankedRun);
}

} // namespace

Expr sortKey(const Expr &given) {
  const Expr x = widen(given);
  const DType type = byteSize(x.dtype()) == 8 ? DType::Int64 : DType::Int32;
  if (!isFloat(x.dtype())) {
    const bool exceedsType = !isSigned(x.dtype()) && byteSize(x.dtype()) == byteSize(type);
    return exceedsType ? cast(type, x) ^ lowestKey(type) : cast(type, x);
  }
  const Expr highest = constant(type, highestValue(type));
  const Expr bits = bitcast(type, x), magnitude = bits & highest;
  return select(isNaN(x), highest, select(bits < 0, 0 - magnitude, magnitude));
}

Compaction::Compaction(OpContext &op, const Value &given, int64_t tests, Test passes)
    : op(op), keys(inWholeBlocks(op, given)), passes(std::move(passes)), rows(rowsOf(keys)),
      blocks(keys.shape().back() / blockLength), segments(tests * blocks) {
  const Shape shape = concat(rows, {segments});
  const Value counts =
      op.reduce(Op::Add, shape, {blockLength}, [&](const Indices &at, const Indices &within) {
        return passesAt(rowOf(at), at.back(), within[0]);
      });
  totals = op.scan(shape, [&](const Indices &at) { return Accumulator::of(Op::Add, counts(at)); });
}

Expr Compaction::passesAt(const Indices &row, const Expr &segment, const Expr &within) const {
  const Expr key = keys(concat(row, {segment % blocks * blockLength + within}));
  return oneIf(passes(segment / blocks, row, key));
}

Expr Compaction::count(const Indices &row) const {
  return guarded(segments > 0, totals(concat(row, {segments - 1})), 0);
}

Value Compaction::positions(const Expr &length) const {
  const Shape shape = concat(rows, {length});
  const Value found = upperBounds(op, totals, length);
  // Entry n lies where the running count of passing keys first exceeds n.
  const auto walk = [&](const Indices &at, const Indices &within) {
    const Indices row = rowOf(at);
    const Expr segment = positionIn(found(at), segments);
    const Expr passed = variable("passed", DType::Int32), place = variable("place", DType::Int32);
    const Expr next = passed + passesAt(row, segment, within[0]);
    return std::vector{
        Accumulator{passed, guarded(segment > 0, totals(concat(row, {segment - 1})), 0), next},
        Accumulator{place, segment % blocks * blockLength,
                    place + oneIf(next <= cast(DType::Int32, at.back()))}};
  };
  return op.reduce(shape, {blockLength}, walk)[1];
}

Value greatestFirst(OpContext &op, const Value &keys, const Expr &count) {
  const Shape rows = rowsOf(keys);
  const Expr length = keys.shape().back();
  const bool sortsAll = provably(length <= shortRow) || provably(length <= 2 * count);
  const Value selected = sortsAll ? Value() : selectGreatest(op, keys, count);
  const auto positionOf = [&](const Indices &row, const Expr &entry) {
    return sortsAll ? entry : positionIn(selected(concat(row, {entry})), length);
  };
  const Expr entries = sortsAll ? length : count;
  const Value order = descendingOrder(op, keys.dtype(), rows, entries, [&](const Indices &at) {
    return keys(concat(rowOf(at), {positionOf(rowOf(at), at.back())}));
  });
  return op.map(concat(rows, {count}), [&](const Indices &at) {
    return positionOf(rowOf(at), positionIn(order(at), entries));
  });
}

} // namespace modelc
