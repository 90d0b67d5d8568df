#include "cuda/schedules/attention.h"

#include "cuda/gpu_limits.h"
#include "cuda/schedules/mma_accumulators.h"
#include "cuda/schedules/softmax.h"
#include "fusion/precision.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/vectorize.h"

#include <algorithm>
#include <limits>

namespace modelc::cuda {
namespace {

/// With wider heads, the sums would not fit into registers.
constexpr int64_t widestHead = 128;
/// Fewer queries, as in decoding, would leave a tile nearly empty.
constexpr int64_t fewestQueries = 4;
constexpr double lowest = -std::numeric_limits<double>::infinity();

/// Shared memory holds the queries, and two tiles each of keys and values.
struct Footprint {
  DType type;
  int64_t queries, keys, depth, width;

  int64_t queryWords() const { return SharedTile::wordsFor(type, queries, depth); }
  int64_t keyWords() const { return SharedTile::wordsFor(type, keys, depth); }
  int64_t stageWords() const { return keyWords() + SharedTile::wordsFor(type, keys, width); }
  int64_t words() const {
    return std::max(queryWords() + (2 * stageWords()), WarpSums::wordsToStore(queries, width));
  }
};

/// The largest tiles that fit and are not mostly padding.
Footprint footprintOf(const Gemm &scores, const Gemm &mix, Precision precision) {
  const auto padded = [](const Expr &extent) {
    return *roundUp(extent, fragmentLines).asInteger();
  };
  const auto tileFor = [](const Expr &extent) {
    return provably(extent <= 16) ? 16 : provably(extent <= 32) ? 32 : 64;
  };
  Footprint footprint{storedType(precision), tileFor(mix.rowCount()), tileFor(mix.depth()),
                      padded(scores.depth()), padded(mix.columnCount())};
  while (footprint.words() * 4 > mostSharedBytes)
    (footprint.keys > fragmentLines ? footprint.keys : footprint.queries) /= 2;
  return footprint;
}

class AttentionSchedule {
public:
  AttentionSchedule(const Attention &attention, const Unaligned &unaligned)
      : attention(attention), unaligned(unaligned), keyCount(attention.mix.depth()),
        tile(footprintOf(attention.scores, attention.mix, attention.precision)),
        warps(tile.queries / fragmentLines), b("attention", HalfCasts::Native),
        thread(b.threads(warps * warpSize)),
        shared(b.local("shared", DType::UInt32, tile.words(), LocalBuffer::Space::Shared)) {}

  Variant build() {
    const Shape grid{attention.mix.batchCount(), ceilDiv(attention.mix.rowCount(), tile.queries)};
    const Indices at = unflatten(b.tasks(product(grid)), grid);
    place = {b.let("head", at[0]), b.let("down", at[1]) * tile.queries, 0};
    const SharedTile queries(b, thread, attention.queries, tile.queries, tile.depth, shared, 0);
    queries.fetch(place.batch, place.firstRow, 0, unaligned);
    fetch(0);

    const WarpSums results = makeSums(tile.width);
    for (Row &row : rows)
      row = {b.declare("peak", real(lowest)), b.declare("total", real(0))};
    b.loop("current", ceilDiv(keyCount, tile.keys), [&](const Expr &current) {
      b.call({"awaitCopies<0>"});
      b.barrier();
      fetch(current + 1);
      const auto [keys, values] = tilesOf(current);
      const WarpSums weights = makeSums(tile.keys);
      weights.addProduct(queries, keys);
      for (int half = 0; half < 2; ++half) {
        applyScore(weights, half, current * tile.keys);
        exponentiate(weights, results, half);
      }
      results.addProduct(weights, values);
    });
    // With no keys at all, the queries are still on their way.
    b.when(equal(keyCount, 0), [&] { b.call({"awaitCopies<0>"}); });
    for (int half = 0; half < 2; ++half)
      normalize(results, half);
    results.store(shared, attention.mix, attention.epilogue, place, unaligned);

    Variant variant = b.finish();
    variant.kernel.tiling = {tile.queries, tile.keys, tile.depth, 1,
                             std::string(toString(attention.precision))};
    return variant;
  }

private:
  /// Four lanes share a row. Each has the row's peak, and its own part of the total.
  struct Row {
    Expr peak;
    Expr total;
  };

  static Expr real(double value) { return cast(DType::Float32, value); }

  WarpSums makeSums(int64_t columns) {
    return {b, thread, attention.precision, tile.queries, columns, warps};
  }

  std::pair<SharedTile, SharedTile> tilesOf(const Expr &number) {
    const Expr start = tile.queryWords() + b.let("stage", number % 2) * tile.stageWords();
    return {{b, thread, attention.keys, tile.keys, tile.depth, shared, start},
            {b, thread, attention.values, tile.width, tile.keys, shared, start + tile.keyWords()}};
  }

  void fetch(const Expr &number) {
    b.when(number < ceilDiv(keyCount, tile.keys), [&] {
      const auto [keys, values] = tilesOf(number);
      keys.fetch(place.batch, number * tile.keys, 0, unaligned);
      values.fetch(place.batch, 0, number * tile.keys, unaligned);
    });
    b.call({"commitCopies"});
  }

  /// Calls `action` on the slot of each sum that a lane has in one of its two rows.
  void forEachSum(const WarpSums &sums, int half, const std::function<void(const Expr &)> &action) {
    b.nest(
        "u", {sums.piecesAcross(), 2},
        [&](const Indices &at) { action(sums.slot(0, at[0], half, at[1])); }, LoopKind::Unrolled);
  }

  void combineAcrossRow(Op combiner, const Expr &variable) {
    for (const int mask : {1, 2})
      b.assign({variable},
               {binary(combiner, variable, b.let("other", shuffleXor(variable, mask)))});
  }

  Expr roughExp(const Expr &x) { return b.call({"roughExp", {}, {x}}, "exp", DType::Float32); }

  /// Scales and masks the products. Keys beyond the last get no weight.
  void applyScore(const WarpSums &sums, int half, const Expr &firstKey) {
    const Gemm &gemm = attention.scores;
    const Vectorizer vectorize(unaligned.empty() ? 2 : 1, VectorStyle::AlignedAccesses);
    const Expr row = b.let("row", place.firstRow + sums.rowOf(0, half));
    const Indices point = concat(unflatten(place.batch, extentsOf(gemm.batches)),
                                 unflatten(row, extentsOf(gemm.rows)));
    b.nest(
        "u", {sums.piecesAcross(), 2 / vectorize.lanes()},
        [&](const Indices &at) {
          const Expr next = at[1] + vectorize.lane();
          const Expr key = firstKey + sums.columnOf(at[0], next),
                     slot = sums.slot(0, at[0], half, next);
          const Expr inside = (row < gemm.rowCount()) & (key / 2 < ceilDiv(keyCount, 2));
          const Expr score =
              substitute(valueAt(attention.score, concat(gemm.batches, gemm.rows, {gemm.column}),
                                 concat(point, {key}), inside),
                         {gemm.result}, {sums.registers().at(slot)});
          const Expr scores = b.let("scores", vectorize(select(key < keyCount, score, lowest)));
          for (int lane = 0; lane < vectorize.lanes(); ++lane)
            b.write({{sums.registers(), sums.slot(0, at[0], half, at[1] + lane),
                      extract(scores, lane)}});
        },
        LoopKind::Unrolled);
  }

  void exponentiate(const WarpSums &weights, const WarpSums &results, int half) {
    const Row &row = rows[half];
    const Value &scores = weights.registers(), &sums = results.registers();
    const Expr peak = b.declare("peak", row.peak);
    forEachSum(weights, half,
               [&](const Expr &slot) { b.assign({peak}, {max(peak, scores.at(slot))}); });
    combineAcrossRow(Op::Max, peak);
    // While a row is wholly masked its weights must be 0, not NaN: later keys may not be.
    const Expr shift = b.let("shift", select(equal(peak, lowest), 0, peak));
    const Expr shrinking = roughExp(row.peak - shift);
    b.assign({row.peak, row.total}, {peak, row.total * shrinking});
    forEachSum(weights, half, [&](const Expr &slot) {
      const Expr weight = roughExp(scores.at(slot) - shift);
      b.write({{scores, slot, weight}});
      b.assign({row.total}, {row.total + weight});
    });
    forEachSum(results, half, [&](const Expr &slot) {
      b.write({{sums, slot, sums.at(slot) * shrinking}});
    });
  }

  void normalize(const WarpSums &results, int half) {
    const Expr &total = rows[half].total;
    const Value &sums = results.registers();
    combineAcrossRow(Op::Add, total);
    const Expr isZero =
        b.let("isZero", attention.zeroed == Softmax::Zeroed::All      ? !(total > 0)
                        : attention.zeroed == Softmax::Zeroed::Masked ? equal(total, 0)
                                                                      : equal(keyCount, 0));
    const Expr share = b.let("share", 1 / total);
    forEachSum(results, half, [&](const Expr &slot) {
      b.write({{sums, slot, select(isZero, 0, sums.at(slot) * share)}});
    });
  }

  const Attention &attention;
  const Unaligned &unaligned;
  Expr keyCount;
  Footprint tile;
  int64_t warps;
  KernelBuilder b;
  Expr thread;
  Value shared;
  TilePlace place;
  std::array<Row, 2> rows;
};

} // namespace

bool canScheduleAttention(const FusedKernel &kernel, const Options &options) {
  const Gemm scores = *asGemm(kernel.feeders[0]), mix = *asGemm(kernel);
  const Precision precision = precisionOf(kernel, options);
  const auto fits = [](const Expr &width) {
    return width.isConstant() && provably(width <= widestHead);
  };
  return precision != Precision::Fp32 && precisionOf(kernel.feeders[0], options) == precision &&
         asSoftmax(kernel.feeders[1]) && kernel.feeders[0].stores[0].predicate.is(1) &&
         fits(scores.depth()) && fits(mix.columnCount()) &&
         !provably(mix.rowCount() < fewestQueries);
}

Attention::Attention(const FusedKernel &kernel, const Options &options, Operands &operands)
    : precision(precisionOf(kernel, options)), scores(*asGemm(kernel.feeders[0])),
      mix(*asGemm(kernel)), epilogue(kernel.stores),
      queries(operands.forTensorCores(Matrix::lhsOf(scores), precision)),
      keys(operands.forTensorCores(Matrix::rhsOf(scores), precision)),
      values(operands.forTensorCores(Matrix::rhsOf(mix), precision)) {
  const FusedKernel &sweep = kernel.feeders[1];
  const Softmax softmax = *asSoftmax(sweep);
  const Store &stored = kernel.feeders[0].stores[0];
  const Exprs rowAxes = concat(scores.batches, scores.rows);
  const Expr row = offsetAlong(rowAxes);
  zeroed = softmax.zeroed;
  score = rewrite(valueAt(softmax.score, concat(sweep.axes, sweep.reduced),
                          concat(unflatten(row, extentsOf(sweep.axes)),
                                 unflatten(scores.column, extentsOf(sweep.reduced)))),
                  [&](const Expr &e) {
                    const bool isProduct = e.op() == Op::Load && e.source() == stored.buffer;
                    return isProduct ? select(predicateOf(e), stored.value, 0) : e;
                  });
  // The peak and the difference from it must see the same score.
  score = fence(score);
  if (provablyDivisible(scores.columnCount(), 2))
    return;

  // A lane takes keys in pairs, so a mask of odd or unknown length is padded, once for all layers.
  Substitution padded;
  for (const Expr &load : collect({score}, Op::Load))
    if (dependsOn(load, scores.column))
      padded[load] = operands.packed({scores.batches, scores.rows, {scores.column}, load}, "mask")
                         .inPlaceOf({scores.column});
  score = substitute(score, padded);
}

Variant scheduleAttention(const Attention &attention, const Unaligned &unaligned) {
  return AttentionSchedule(attention, unaligned).build();
}

} // namespace modelc::cuda
