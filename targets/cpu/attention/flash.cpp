#include "cpu/attention/flash.h"

#include "cpu/gemm/register_tile.h"
#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc::cpu {
namespace {

/// A chunk's keys or values and its weights then fit the first-level cache together.
constexpr int64_t keysPerChunk = 64;
/// Enough to hide the loop's own instructions.
constexpr int64_t unrolledSteps = 2;

/// Its tile has `rows` keys, or columns of the values, by `width()` queries.
struct FlashConfig {
  Tile tile;
};

std::string toString(const FlashConfig &config) {
  return fmt::format("flash attention, {} queries by {} keys", config.tile.width(),
                     config.tile.rows);
}

Candidates<FlashConfig> candidates(const Expr &positions, VectorUnit unit) {
  Candidates<FlashConfig> configs;
  for (const auto &[tile, cycles] : tilesFor(keysPerChunk, typicalValue(positions), unit))
    if (keysPerChunk % tile.rows == 0 && tile.rows >= tile.vectors)
      configs.push_back({{tile}, cycles});
  return configs;
}

/// Masks that vary along the queries are transposed, once for all layers that have them.
Expr withTransposedMasks(const GroupedAttention &attention, int64_t blockRows,
                         OperandPacker &packer) {
  const Expr &position = attention.rows.back();
  const Expr block = axis("block", ceilDiv(position.extent(), blockRows));
  const Expr within = axis("within", blockRows);
  Substitution transposed;
  for (const Expr &mask : attention.masks()) {
    if (!dependsOn(mask, position))
      continue;
    Exprs axes = attention.outerAxes();
    std::erase_if(axes, [&](const Expr &a) { return a == position || !dependsOn(mask, a); });
    axes = concat(axes, {block, attention.key, within});
    const Expr row = block * blockRows + within;
    const Value copy = packer.temporary({concat({attention.anyRow()}, axes),
                                         valueAt(mask, {position}, {row}, row < position.extent())},
                                        "mask");
    transposed[mask] = copy.at(substitute(offsetAlong(axes), {block, within},
                                          {position / blockRows, position % blockRows}));
  }
  return substitute(attention.score, transposed);
}

class FlashBuilder {
public:
  FlashBuilder(GroupedAttention attention, Tile tile)
      : attention(std::move(attention)), position(this->attention.rows.back()), tile(tile),
        width(tile.width()), features(*this->attention.feature.extent().asInteger()),
        columns(*this->attention.column.extent().asInteger()),
        vectorize(tile.lanes, VectorStyle::Simd), b("attention") {}

  Launch build() && {
    const auto scratch = [&](const char *name, int64_t size, DType type = DType::Float32) {
      return b.local(name, type, size, LocalBuffer::Space::Scratch);
    };
    queries = scratch("queries", features * width);
    staged = scratch("staged", keysPerChunk * std::max(features, paddedColumns()));
    weights = scratch("weights", keysPerChunk * width);
    mixed = scratch("mixed", paddedColumns() * width);
    ranges = scratch("ranges", 2 * width, DType::Int32);
    running = scratch("running", 2 * width);

    Exprs outer = attention.outerAxes();
    outer.pop_back();
    const Expr blocks = ceilDiv(position.extent(), width);
    const Expr cycles = attention.key.extent() * (features + columns) * tile.vectors;
    forEachInParallel(b, concat(extentsOf(outer), {blocks}), cycles, [&](const Indices &at) {
      task = {outer, {at.begin(), at.end() - 1}};
      firstRow = at.back() * width;
      const auto [first, end] = startBlock();
      b.loop("chunk", ceilDiv(max(end - first, 0), keysPerChunk), [&](const Expr &chunk) {
        firstKey = b.let("firstKey", first + chunk * keysPerChunk);
        keyCount = b.let("keyCount", min(end - firstKey, keysPerChunk));
        addChunk();
      });
      finishBlock();
    });
    return b.finish(expandMath);
  }

private:
  int64_t paddedColumns() const { return alignTo(columns, tile.rows); }
  Expr zeros() const { return splat(cast(DType::Float32, 0), tile.lanes); }
  Expr peaks(int v) const { return running.at(v * tile.lanes, tile.lanes); }
  Expr totals(int v) const { return running.at(width + (v * tile.lanes), tile.lanes); }

  /// Transposes the block's queries, and returns the range of keys that any of them sees. The last
  /// block repeats its last row.
  std::pair<Expr, Expr> startBlock() {
    const Expr first = b.declare("first", attention.key.extent()), end = b.declare("end", 0);
    b.loop("row", width, [&](const Expr &row) {
      const Bindings here =
          task.with({position}, {b.let("row", min(firstRow + row, position.extent() - 1))});
      const Expr from = b.let("from", here.apply(attention.firstKey));
      const Expr to = b.let("to", here.apply(attention.endKey));
      b.write({{ranges, row, cast(DType::Int32, from)},
               {ranges, width + row, cast(DType::Int32, to)},
               {running, row, cast(DType::Float32, minusInfinity)},
               {running, width + row, cast(DType::Float32, 0)}});
      b.assign({first, end}, {min(first, from), max(end, to)});
      b.loop("feature", features, [&](const Expr &feature) {
        b.write({{queries, feature * width + row,
                  here.with({attention.feature}, {feature}).apply(attention.query)}});
      });
    });
    b.loop("vector", paddedColumns() * tile.vectors,
           [&](const Expr &v) { b.write({{mixed, v * tile.lanes, zeros()}}); });
    return {first, end};
  }

  /// Copies the chunk's keys or values, widened, so that the tiles find them at constant offsets.
  void stage(const Expr &element, const Expr &along, int64_t length) {
    b.loop("key", keyCount, [&](const Expr &key) {
      for (int64_t start = 0; start < length; start += tile.lanes) {
        const Expr at = start + vectorize.lane();
        const Expr value = task.with({attention.key, along}, {firstKey + key, at})
                               .apply(element, at < along.extent());
        b.write(vectorize(Stores{{staged, key * length + at, value, at < length}}));
      }
    });
  }

  /// To sums[r][v], adds scalar(r, k) times the block's vector v in row k of `vectors`, for each k.
  void accumulate(const Exprs &sums, const Expr &steps, const Value &vectors,
                  const std::function<Expr(int, const Expr &)> &scalar) {
    const auto step = [&](const Expr &k) {
      Exprs updated;
      for (int r = 0; r < tile.rows; ++r)
        for (int v = 0; v < tile.vectors; ++v)
          updated.push_back(sums[updated.size()] +
                            scalar(r, k) * vectors.at(k * width + v * tile.lanes, tile.lanes));
      b.assign(sums, updated);
    };
    const Expr rounds = steps / unrolledSteps;
    b.loop("round", rounds, [&](const Expr &round) {
      for (int64_t u = 0; u < unrolledSteps; ++u)
        step(round * unrolledSteps + u);
    });
    b.loop("k", steps % unrolledSteps, [&](const Expr &k) { step(rounds * unrolledSteps + k); });
  }

  void addChunk() {
    stage(attention.keyElement, attention.feature, features);
    b.loop("tile", ceilDiv(keyCount, tile.rows),
           [&](const Expr &t) { computeProducts(t * tile.rows); });
    const Exprs corrections = computeWeights(computeScores());
    stage(attention.valueElement, attention.column, paddedColumns());
    b.loop("tile", paddedColumns() / tile.rows,
           [&](const Expr &t) { mixValues(t * tile.rows, corrections); });
  }

  /// A prompt's mask outgrows the caches, and the scores have no arithmetic to hide the wait.
  void prefetchMasks(const Expr &start) {
    for (const Expr &load : collect({attention.score}, Op::Load))
      if (dependsOn(load, position) && dependsOn(load, attention.key))
        for (int r = 0; r < tile.rows; ++r)
          for (int v = 0; v < tile.vectors; ++v)
            b.prefetch(load.source(), task.with({position, attention.key},
                                                {firstRow + v * tile.lanes, firstKey + start + r})
                                          .apply(offsetOf(load)));
  }

  void computeProducts(const Expr &start) {
    prefetchMasks(start);
    Exprs sums;
    for (int i = 0; i < tile.rows * tile.vectors; ++i)
      sums.push_back(b.declare("sum", zeros()));
    accumulate(sums, features, queries,
               [&](int r, const Expr &k) { return staged.at((start + r) * features + k); });
    for (size_t i = 0; i < sums.size(); ++i)
      b.write({{weights, start * width + i * tile.lanes, sums[i]}});
  }

  /// Turns the products into scores, and returns each row's largest so far.
  Exprs computeScores() {
    Exprs largest;
    for (int v = 0; v < tile.vectors; ++v)
      largest.push_back(b.declare("peak", peaks(v)));
    b.loop("key", keyCount, [&](const Expr &key) {
      const Expr number = cast(DType::Int32, firstKey + key);
      for (int v = 0; v < tile.vectors; ++v) {
        const Expr row = v * tile.lanes + vectorize.lane();
        const Expr isSeen = (ranges.at(row) <= number) & (number < ranges.at(width + row));
        const Expr score =
            task.with({position, attention.key, attention.sum},
                      {firstRow + row, firstKey + key, weights.at(key * width + row)})
                .apply(attention.score, isRowNeeded(row));
        const Expr scores = b.let("scores", vectorize(select(isSeen, score, minusInfinity)));
        b.write({{weights, key * width + v * tile.lanes, scores}});
        b.assign({largest[v]}, {max(largest[v], scores)});
      }
    });
    return largest;
  }

  /// Transposed masks are padded to whole blocks, but what else a score reads by row is not.
  Expr isRowNeeded(const Expr &row) const {
    const bool readsByRow =
        std::ranges::any_of(collect({attention.score}, Op::Load), [&](const Expr &e) {
          return dependsOn(e, position) && !dependsOn(e, attention.key);
        });
    return readsByRow ? firstRow + row < position.extent() : true;
  }

  /// Turns the scores into weights. Returns the factors for what the earlier chunks have summed.
  Exprs computeWeights(const Exprs &largest) {
    Exprs corrections, sums;
    for (int v = 0; v < tile.vectors; ++v) {
      corrections.push_back(b.let("correction", weightOf(peaks(v), largest[v])));
      sums.push_back(b.declare("total", zeros()));
    }
    b.loop("key", keyCount, [&](const Expr &key) {
      Stores stores;
      Exprs updated;
      for (int v = 0; v < tile.vectors; ++v) {
        const Expr offset = key * width + v * tile.lanes;
        stores.push_back({weights, offset, weightOf(weights.at(offset, tile.lanes), largest[v])});
        updated.push_back(sums[v] + weights.at(offset, tile.lanes));
      }
      b.write(stores);
      b.assign(sums, updated);
    });
    for (int v = 0; v < tile.vectors; ++v)
      b.write({{running, v * tile.lanes, largest[v]},
               {running, width + (v * tile.lanes), totals(v) * corrections[v] + sums[v]}});
    return corrections;
  }

  void mixValues(const Expr &start, const Exprs &corrections) {
    Exprs sums;
    for (int i = 0; i < tile.rows * tile.vectors; ++i)
      sums.push_back(b.declare("sum", mixed.at(start * width + i * tile.lanes, tile.lanes) *
                                          corrections[i % tile.vectors]));
    accumulate(sums, keyCount, weights,
               [&](int r, const Expr &k) { return staged.at(k * paddedColumns() + start + r); });
    for (size_t i = 0; i < sums.size(); ++i)
      b.write({{mixed, start * width + i * tile.lanes, sums[i]}});
  }

  void finishBlock() {
    b.loop("row", min(width, position.extent() - firstRow), [&](const Expr &row) {
      forEachVector(b, vectorize, columns, [&](const Expr &column, const Expr &active) {
        const Expr result = attention.normalized(mixed.at(column * width + row), running.at(row),
                                                 running.at(width + row));
        b.write(vectorize(
            task.with({position, attention.column, attention.sum}, {firstRow + row, column, result})
                .apply(attention.epilogue, active)));
      });
    });
  }

  GroupedAttention attention;
  Expr position;
  Tile tile;
  int64_t width, features, columns;
  Vectorizer vectorize;
  KernelBuilder b;
  /// In scratch. All but `staged` have the block's queries along their rows.
  Value queries, staged, weights, mixed;
  /// Each query's first key and then its end; its largest score and then its total weight.
  Value ranges, running;
  /// Of the current task, and the current chunk.
  Bindings task;
  Expr firstRow, firstKey, keyCount;
};

} // namespace

Recipe flashRecipe(GroupedAttention attention, OperandPacker &packer,
                   const ScheduleContext &context) {
  const FlashConfig config =
      context.choose(candidates(attention.rows.back().extent(), context.machine.vectors), "flash");
  attention.score = withTransposedMasks(attention, config.tile.width(), packer);
  return {toString(config),
          [=](const Unaligned &) { return FlashBuilder(attention, config.tile).build(); },
          packer.preparations()};
}

} // namespace modelc::cpu
