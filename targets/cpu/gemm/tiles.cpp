#include "cpu/gemm/tiles.h"

#include "cpu/loops/loops_common.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"
#include "kernel/cpu_intrinsics.h"
#include "support/arithmetic.h"

#include <algorithm>

namespace modelc::cpu {
namespace {

/// With fewer rows than this, reading the right operand again costs more than missing the cache.
constexpr int64_t fewestRowsPerBlock = 200;
/// Enough for 16 cores to finish at about the same time.
constexpr int64_t plentyOfTasks = 64;
/// After this many panels, a switch between two products' weights costs little.
constexpr int64_t longestRun = 8;
/// Runs stay short enough to leave this many for the threads.
constexpr int64_t fewestRuns = 12;

/// Products with as many columns. They take turns at each run of panels.
struct SameWidth {
  std::vector<Tiles *> products;

  Expr panelCount() const { return products.front()->panelCount(); }
  /// One row waits for memory, and the hardware's prefetcher starts again after each turn.
  Expr runLength() const {
    const bool takesTurns = products.size() > 1 && products.front()->hasOneRow();
    return takesTurns ? clamp(panelCount() / fewestRuns, 1, longestRun) : 1;
  }
  Expr runCount() const { return ceilDiv(panelCount(), runLength()); }

  void forEachPanel(KernelBuilder &b, const Expr &run,
                    const std::function<void(const Expr &)> &body) const {
    const Expr length = runLength(), first = run * length;
    b.loop("panel", length.is(1) ? length : min(length, panelCount() - first),
           [&](const Expr &within) { body(first + within); });
  }
};

std::vector<SameWidth> groupByWidth(std::span<const std::unique_ptr<Tiles>> products) {
  std::vector<SameWidth> widths;
  for (const auto &tiles : products) {
    const auto same = std::ranges::find(widths, tiles->columnCount(), [](const SameWidth &width) {
      return width.products.front()->columnCount();
    });
    (same == widths.end() ? widths.emplace_back() : *same).products.push_back(tiles.get());
  }
  return widths;
}

} // namespace

void prefetchStretch(KernelBuilder &b, const Value &weights, const Expr &start, int64_t length,
                     const Prefetching &how) {
  for (int64_t i = 0; i < length; i += how.strideBytes / byteSize(weights.dtype()))
    b.prefetch(weights, start + i, how.level);
}

Exprs Tiles::startsOf(const std::vector<Indices> &rows) {
  const Expr start = substitute(offsetOf(gemm.lhs), gemm.reduced, Exprs(gemm.reduced.size(), 0));
  Exprs starts;
  for (const Indices &row : rows)
    starts.push_back(b.let("lhs", valueAt(start, concat(gemm.batches, gemm.rows), row)));
  return starts;
}

void Tiles::prefetchNextPanel(const Place &place, const Value &weights, const Expr &next,
                              const Steps &steps, const Expr &done, const Caches &caches) {
  if (place.prefetchParts.is(1))
    return;
  const int64_t lineLength = caches.lineBytes / byteSize(weights.dtype());
  const Expr share = ceilDiv(steps.length, place.prefetchParts);
  const int64_t lines = ceilDiv(share * steps.unrolled, lineLength).asInteger().value_or(1);
  const Expr perStep = b.let("perStep", min(share, lines * lineLength / steps.unrolled));
  for (int64_t line = 0; line < lines; ++line)
    b.prefetch(weights,
               next + line * lineLength + (place.prefetchPart * steps.count + done) * perStep);
}

void Tiles::streamRows() {
  evensLastTiles = true;
  const bool hasFewTiles = typicalValue(gemm.batchCount() * tileCount()) < plentyOfTasks;
  const Expr apart = hasFewTiles ? panelCount() : 1, together = hasFewTiles ? 1 : panelCount();
  const Shape extents = concat(extentsOf(gemm.batches), {tileCount(), apart});
  forEachInParallel(b, extents, cyclesPerTile() * together, [&](Indices at) {
    const Expr first = at.back(), row = at[gemm.batches.size()];
    at.resize(gemm.batches.size());
    b.loop("panel", together, [&](const Expr &panel) { emit({at, row, first + panel}); });
  });
}

void Tiles::streamPanels(std::span<const std::unique_ptr<Tiles>> products, const Caches &caches) {
  for (const auto &tiles : products)
    tiles->evensLastTiles = true;
  const Tiles &first = *products.front();
  const Gemm &gemm = first.gemm;
  const Expr rowBytes = max(gemm.depth() * first.lhsElementBytes(), 1);
  const Expr blocks =
      ceilDiv(gemm.rowCount(), max(caches.localBytes / rowBytes, fewestRowsPerBlock));

  // Each width gets a range of the runs' numbers.
  const std::vector<SameWidth> widths = groupByWidth(products);
  Expr runs = 0, cycles = 0;
  for (const SameWidth &width : widths)
    runs = runs + width.runCount();
  for (const Tiles *tiles : widths.front().products)
    cycles =
        cycles + tiles->cyclesPerTile() * tiles->tilesPerBlock(blocks) * widths.front().runLength();

  // If those are too few for the threads, each panel's tiles are shared out too. One thread takes
  // the slices in a row, so that costs it nothing.
  const int64_t slices = std::max<int64_t>(
      std::min(divideCeil(plentyOfTasks,
                          std::max<int64_t>(typicalValue(gemm.batchCount() * blocks * runs), 1)),
               first.hasOneRow()
                   ? 1
                   : typicalValue(first.tilesPerBlock(blocks)) / first.fewestTilesPerTask()),
      1);

  KernelBuilder &b = first.b;
  const Shape extents = concat(extentsOf(gemm.batches), {blocks, runs, slices});
  forEachInParallel(b, extents, cycles / slices, [&](const Indices &at) {
    const Indices batch(at.begin(), at.begin() + gemm.batches.size());
    const Expr &block = at[batch.size()], &slice = at.back();
    Expr run = at[batch.size() + 1];
    for (const SameWidth &width : widths) {
      b.when(widths.size() == 1 ? true : (run >= 0) & (run < width.runCount()), [&] {
        const Expr own =
            widths.size() == 1 ? run : b.let("run", clamp(run, 0, width.runCount() - 1));
        for (Tiles *tiles : width.products)
          width.forEachPanel(b, own, [&](const Expr &panel) {
            const Expr count = tiles->tilesPerBlock(blocks), start = b.let("start", block * count);
            const Expr from = b.let("from", start + slice * count / slices);
            const Expr to = min(start + (slice + 1) * count / slices, tiles->tileCount());
            tiles->emitRange(batch, panel, {from, to - from}, {start, count});
          });
      });
      run = run - width.runCount();
    }
  });
}

void Tiles::emitRange(const Indices &batch, const Expr &panel, const Range &range,
                      const Range &block) {
  startPanel(batch, panel);
  b.loop("tile", range.count, [&](const Expr &index) {
    emit({batch, range.first + index, panel, range.first + index - block.first, block.count});
  });
}

Expr Tiles::cyclesPerTile() const {
  return cyclesToAccumulate() +
         (estimateCycles(expressionsOf(gemm.epilogue)) * tile.rows * tile.vectors);
}

/// A static row count ends in shorter tiles. A dynamic one repeats its last row instead.
void Tiles::emit(const Place &place) {
  const int rest = (gemm.rowCount() % tile.rows).asInteger().value_or(0);
  if (rest == 0)
    return emit(place, place.tile * tile.rows, tile.rows);
  const int shortTiles = evensLastTiles ? shortTilesFor(*gemm.rowCount().asInteger(), tile) : 1;
  const int height = tile.rows - ((tile.rows - rest) / shortTiles);
  const Expr firstShort = tileCount() - shortTiles;
  const Expr within = shortTiles == 1 ? 0 : clamp(place.tile - firstShort, 0, shortTiles - 1);
  b.when(
      place.tile < firstShort, [&] { emit(place, place.tile * tile.rows, tile.rows); },
      [&] { emit(place, firstShort * tile.rows + within * height, height); });
}

void Tiles::emit(const Place &place, const Expr &firstRow, int height) {
  std::vector<Indices> rows;
  for (int r = 0; r < height; ++r) {
    Expr row = firstRow + r;
    if (!(gemm.rowCount() % tile.rows).isConstant())
      row = b.let("row", min(row, gemm.rowCount() - 1));
    rows.push_back(concat(place.batch, unflatten(row, extentsOf(gemm.rows))));
  }
  if (height > 1)
    b.call({freeVectorRegisters});
  const Exprs sums = accumulate(place, rows);

  const Expr wholePanels = gemm.columnCount() / tile.width();
  b.when(
      provablyDivisible(gemm.columnCount(), tile.width()) ? true : place.panel < wholePanels,
      [&] { emitEpilogue(rows, sums, place.panel, tile.width()); },
      [&] { emitEpilogue(rows, sums, wholePanels, gemm.columnCount() % tile.width()); });
}

void Tiles::emitEpilogue(const std::vector<Indices> &rows, const Exprs &sums, const Expr &panel,
                         const Expr &columnsInPanel) {
  const Vectorizer vectorize(tile.lanes, VectorStyle::Simd);
  Stores stores;
  for (size_t i = 0; i < sums.size(); ++i) {
    const Expr column = (i % tile.vectors * tile.lanes) + vectorize.lane();
    const Stores results =
        gemm.epilogueAt(rows[i / tile.vectors], panel * tile.width() + column,
                        extract(sums[i], vectorize.lane()), column < columnsInPanel);
    stores = concat(std::move(stores), vectorize(results));
    if ((i + 1) % vectorsInLockstep == 0 || i + 1 == sums.size())
      b.write(std::exchange(stores, {}));
  }
}

} // namespace modelc::cpu
