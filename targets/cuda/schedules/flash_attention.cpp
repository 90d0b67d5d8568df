#include "cuda/schedules/flash_attention.h"

#include "cuda/schedules/attention_operands.h"
#include "cuda/schedules/key_range.h"
#include "cuda/schedules/mma_accumulators.h"
#include "cuda/schedules/monoid.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/vectorize.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc::cuda {
namespace {

constexpr int64_t lanesPerRow = 4;

/// A block's tiles. Shared memory holds the queries, and two tiles each of keys and values.
struct AttentionConfig {
  DType type;
  int64_t queries, keys;
  /// The lengths of a key and of a value, padded.
  int64_t depth, width;

  bool operator==(const AttentionConfig &) const = default;

  int64_t queryWords() const { return SharedTile::wordsFor(type, queries, depth); }
  int64_t keyWords() const { return SharedTile::wordsFor(type, keys, depth); }
  int64_t stageWords() const { return keyWords() + SharedTile::wordsFor(type, keys, width); }
  int64_t words() const {
    return std::max(queryWords() + (2 * stageWords()),
                    MmaAccumulators::wordsToStore(queries, width));
  }
};

std::string toString(const AttentionConfig &config) {
  return fmt::format("flash attention, {} queries by {} keys", config.queries, config.keys);
}

/// The largest tiles that fit and are not mostly padding, and then the smaller ones.
std::vector<AttentionConfig> fittingTiles(const Attention &attention, const Machine &gpu) {
  // Of a row: its scores and its results together.
  constexpr int64_t mostColumnsInRegisters = 288;
  const auto padded = [](const Expr &extent) {
    return *roundUp(extent, fragmentLines).asInteger();
  };
  const auto tileFor = [](const Expr &extent) {
    return provably(extent <= 16) ? 16 : provably(extent <= 32) ? 32 : 64;
  };
  const Gemm scores = asGemm(attention.scores).value(), output = asGemm(attention.output).value();
  std::vector<AttentionConfig> fitting;
  for (int64_t queries = tileFor(output.rowCount()); queries >= fragmentLines; queries /= 2) {
    for (int64_t keys = tileFor(output.depth()); keys >= fragmentLines; keys /= 2) {
      const AttentionConfig config{storedType(attention.output.precision), queries, keys,
                                   padded(scores.depth()), padded(output.columnCount())};
      if (config.words() * 4 <= gpu.caches.localBytes &&
          keys + config.width <= mostColumnsInRegisters)
        fitting.push_back(config);
    }
  }
  return fitting;
}

class FlashAttentionBuilder {
public:
  FlashAttentionBuilder(const AttentionOperands &attention, const AttentionConfig &tile,
                        const DotInstruction &mma, const Unaligned &unaligned)
      : attention(attention), unaligned(unaligned), keyCount(attention.output.depth()), tile(tile),
        mma(mma), warps(tile.queries / fragmentLines), b("attention", VectorStyle::AlignedAccesses),
        thread(b.threads(warps * warpSize)),
        shared(b.local("shared", DType::UInt32, tile.words(), LocalBuffer::Space::Shared)) {}

  Launch build() {
    const Shape grid{attention.output.batchCount(),
                     ceilDiv(attention.output.rowCount(), tile.queries)};
    const Indices at = unflatten(b.tasks(product(grid)), grid);
    place = {b.let("head", at[0]), b.let("down", at[1]) * tile.queries, 0};
    const SharedTile queries(b, thread, attention.queries, tile.queries, tile.depth, shared, 0);
    queries.fetch(place.batch, place.firstRow, 0, unaligned);
    findKeyTiles();
    fetch(0);

    const MmaAccumulators results = makeSums(tile.width);
    for (Row &row : rows)
      row = {b.declare("peak", real(minusInfinity)), b.declare("total", real(0))};
    b.loop("current", keyTiles, [&](const Expr &current) {
      awaitAllCopies();
      b.barrier();
      fetch(current + 1);
      const auto [keys, values] = tilesOf(current);
      const MmaAccumulators probabilities = makeSums(tile.keys);
      probabilities.addProduct(queries, keys);
      for (int half = 0; half < 2; ++half) {
        applyScore(probabilities, half, (firstKeyTile + current) * tile.keys);
        exponentiate(probabilities, results, half);
      }
      results.addProduct(probabilities, values);
    });
    // With no keys at all, the queries are still on their way.
    b.when(equal(keyTiles, 0), [&] { awaitAllCopies(); });
    for (int half = 0; half < 2; ++half)
      normalize(results, half);
    results.store(shared, attention.output, place, unaligned);

    Launch launch = b.finish();
    launch.details = detailsOf({tile.queries, tile.keys, tile.depth, 1, &mma});
    return launch;
  }

private:
  /// Four lanes share a row. Each has the row's peak, and its own part of the total.
  struct Row {
    Expr peak;
    Expr total;
  };

  static Expr real(double value) { return cast(DType::Float32, value); }

  void awaitAllCopies() { b.call({.function = "awaitCopies", .immediates = {0}}); }

  MmaAccumulators makeSums(int64_t columns) {
    return {b, thread, mma, tile.queries, columns, warps};
  }

  std::pair<SharedTile, SharedTile> tilesOf(const Expr &number) {
    const Expr start = tile.queryWords() + b.let("stage", number % 2) * tile.stageWords();
    return {{b, thread, attention.keys, tile.keys, tile.depth, shared, start},
            {b, thread, attention.values, tile.width, tile.keys, shared, start + tile.keyWords()}};
  }

  /// The tiles that a causal mask or a window hides from all the block's queries are skipped.
  void findKeyTiles() {
    const Gemm &gemm = attention.scores;
    const KeyRange ofRow = visibleKeys(attention.score, gemm.column, gemm.sum);
    const auto [first, end] = keysOfRows(b, thread, tile.queries, ofRow, [&](const Expr &row) {
      return Bindings{concat(gemm.batches, gemm.rows),
                      concat(unflatten(place.batch, extentsOf(gemm.batches)),
                             unflatten(min(place.firstRow + row, max(gemm.rowCount() - 1, 0)),
                                       extentsOf(gemm.rows)))};
    });
    firstKeyTile = b.let("firstKeyTile", first / tile.keys);
    keyTiles = b.let("keyTiles", max(ceilDiv(end, tile.keys) - firstKeyTile, 0));
  }

  void fetch(const Expr &number) {
    b.when(number < keyTiles, [&] {
      const auto [keys, values] = tilesOf(number);
      keys.fetch(place.batch, (firstKeyTile + number) * tile.keys, 0, unaligned);
      values.fetch(place.batch, 0, (firstKeyTile + number) * tile.keys, unaligned);
    });
    b.call({"commitCopies"});
  }

  /// Calls `action` on the slot of each sum that a lane has in one of its two rows.
  void forEachSum(const MmaAccumulators &sums, int half,
                  const std::function<void(const Expr &)> &action) {
    b.nest(
        "u", {sums.piecesAcross(), 2},
        [&](const Indices &at) { action(sums.slot(0, at[0], half, at[1])); }, LoopKind::Unrolled);
  }

  Expr roughExp(const Expr &x) { return b.call({"roughExp", {}, {x}}, "exp", DType::Float32); }

  /// Scales and masks the products. Keys beyond the last get no weight.
  void applyScore(const MmaAccumulators &sums, int half, const Expr &firstKey) {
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
                         {gemm.sum}, {sums.registers().at(slot)});
          const Expr scores =
              b.let("scores", vectorize(select(key < keyCount, score, minusInfinity)));
          for (int lane = 0; lane < vectorize.lanes(); ++lane)
            b.write({{sums.registers(), sums.slot(0, at[0], half, at[1] + lane),
                      extract(scores, lane)}});
        },
        LoopKind::Unrolled);
  }

  void exponentiate(const MmaAccumulators &probabilities, const MmaAccumulators &results,
                    int half) {
    const Row &row = rows[half];
    const Value &scores = probabilities.registers(), &sums = results.registers();
    const Expr peak = b.declare("peak", row.peak);
    forEachSum(probabilities, half,
               [&](const Expr &slot) { b.assign({peak}, {max(peak, scores.at(slot))}); });
    combineAcrossLanes(b, Op::Max, peak, lanesPerRow);
    // While a row is wholly masked its probabilities must be 0, not NaN: later keys may not be.
    const Expr shift = b.let("shift", select(equal(peak, minusInfinity), 0, peak));
    const Expr shrinking = roughExp(row.peak - shift);
    b.assign({row.peak, row.total}, {peak, row.total * shrinking});
    forEachSum(probabilities, half, [&](const Expr &slot) {
      const Expr weight = roughExp(scores.at(slot) - shift);
      b.write({{scores, slot, weight}});
      b.assign({row.total}, {row.total + weight});
    });
    forEachSum(results, half,
               [&](const Expr &slot) { b.write({{sums, slot, sums.at(slot) * shrinking}}); });
  }

  void normalize(const MmaAccumulators &results, int half) {
    const Expr &total = rows[half].total;
    const Value &sums = results.registers();
    combineAcrossLanes(b, Op::Add, total, lanesPerRow);
    const Expr isZero =
        b.let("isZero", attention.zeroed == Softmax::Zeroed::All      ? !(total > 0)
                        : attention.zeroed == Softmax::Zeroed::Masked ? equal(total, 0)
                                                                      : equal(keyCount, 0));
    const Expr share = b.let("share", 1 / total);
    forEachSum(results, half, [&](const Expr &slot) {
      b.write({{sums, slot, select(isZero, 0, sums.at(slot) * share)}});
    });
  }

  const AttentionOperands &attention;
  const Unaligned &unaligned;
  Expr keyCount;
  AttentionConfig tile;
  DotInstruction mma;
  int64_t warps;
  KernelBuilder b;
  Expr thread;
  Value shared;
  TilePlace place;
  Expr firstKeyTile;
  Expr keyTiles;
  std::array<Row, 2> rows;
};

} // namespace

bool suitsFlashAttention(const Attention &attention, const Machine &gpu) {
  return attention.output.precision != Precision::Fp32 &&
         attention.scores.precision == attention.output.precision &&
         !fittingTiles(attention, gpu).empty();
}

Recipe flashAttentionRecipe(const FusedKernel &kernel, const ScheduleContext &context) {
  const Attention &attention = *kernel.as<Attention>();
  const DotInstruction mma = *context.machine.dotFor(attention.output.precision);
  OperandPacker packer(kernel);
  const AttentionOperands operands(attention, mma, packer);
  const std::vector<AttentionConfig> fitting = fittingTiles(attention, context.machine);
  const AttentionConfig config = context.choose(preferring(fitting.at(0), fitting));
  const auto build = [operands, config, mma](const Unaligned &unaligned) {
    return FlashAttentionBuilder(operands, config, mma, unaligned).build();
  };
  return {toString(config), build, packer.preparations()};
}

} // namespace modelc::cuda
