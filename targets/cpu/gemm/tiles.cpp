#include "cpu/gemm/tiles.h"

#include "cpu/loops/loops_common.h"
#include "ir/expr/index.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc::cpu {
namespace {

/// With fewer rows than this, reading the right operand again costs more than missing the cache.
constexpr int64_t fewestRowsPerBlock = 200;

} // namespace

void prefetchStretch(KernelBuilder &b, const Value &weights, const Expr &start, int64_t length,
                     const Prefetching &how) {
  for (int64_t i = 0; i < length; i += how.strideBytes / byteSize(weights.dtype()))
    b.prefetch(weights, start + i, how.level);
}

void Tiles::streamRows() {
  const Shape extents = concat(extentsOf(gemm.batches), {tileCount()});
  forEachInParallel(b, extents, cyclesPerTile() * panelCount(), [&](const Indices &at) {
    b.loop("panel", panelCount(),
           [&](const Expr &panel) { emit({{at.begin(), at.end() - 1}, at.back(), panel}); });
  });
}

void Tiles::streamPanels(std::span<const std::unique_ptr<Tiles>> products, const Caches &caches) {
  const Tiles &first = *products.front();
  const Gemm &gemm = first.gemm;
  const Expr rowBytes = max(gemm.depth() * first.lhsElementBytes(), 1);
  const Expr blocks =
      ceilDiv(gemm.rowCount(), max(caches.localBytes / rowBytes, fewestRowsPerBlock));

  // Each width gets a range of the panels' numbers.
  std::vector<Tiles *> firstOfWidth;
  Expr panels = 0, cycles = 0;
  const auto columnsOf = [](const Tiles *tiles) { return tiles->gemm.columnCount(); };
  for (const auto &tiles : products) {
    if (!std::ranges::contains(firstOfWidth, columnsOf(tiles.get()), columnsOf))
      panels = panels + firstOfWidth.emplace_back(tiles.get())->panelCount();
    if (columnsOf(tiles.get()) == columnsOf(&first))
      cycles = cycles + tiles->cyclesPerTile() * tiles->tilesPerBlock(blocks);
  }
  const Shape extents = concat(extentsOf(gemm.batches), {blocks, panels});
  forEachInParallel(first.b, extents, cycles, [&](const Indices &at) {
    const Indices batch(at.begin(), at.begin() + gemm.batches.size());
    Expr panel = at.back();
    for (const Tiles *wide : firstOfWidth) {
      const Expr isOwn =
          firstOfWidth.size() == 1 ? true : (panel >= 0) & (panel < wide->panelCount());
      first.b.when(isOwn, [&] {
        const Expr own = firstOfWidth.size() == 1
                             ? panel
                             : first.b.let("panel", clamp(panel, 0, wide->panelCount() - 1));
        for (const auto &tiles : products)
          if (columnsOf(tiles.get()) == columnsOf(wide))
            tiles->emitBlock(batch, at[batch.size()], blocks, own);
      });
      panel = panel - wide->panelCount();
    }
  });
}

void Tiles::emitBlock(const Indices &batch, const Expr &block, const Expr &blocks,
                      const Expr &panel) {
  const Expr count = tilesPerBlock(blocks), first = b.let("first", block * count);
  startPanel(batch, panel);
  b.loop("tile", min(count, tileCount() - first),
         [&](const Expr &index) { emit({batch, first + index, panel, index, count}); });
}

Expr Tiles::cyclesPerTile() const {
  return cyclesToAccumulate() +
         (estimateCycles(expressionsOf(gemm.epilogue)) * tile.rows * tile.vectors);
}

/// A static row count ends in a shorter tile. A dynamic one repeats its last row instead.
void Tiles::emit(const Place &place) {
  const Expr rest = gemm.rowCount() % tile.rows;
  if (rest.is(0) || !rest.isConstant())
    return emit(place, tile.rows);
  const Expr lastTile = gemm.rowCount() / tile.rows;
  b.when(
      place.tile < lastTile, [&] { emit(place, tile.rows); },
      [&] {
        Place last = place;
        last.tile = lastTile;
        emit(last, *rest.asInteger());
      });
}

void Tiles::emit(const Place &place, int height) {
  std::vector<Indices> rows;
  for (int r = 0; r < height; ++r) {
    Expr row = place.tile * tile.rows + r;
    if (!(gemm.rowCount() % tile.rows).isConstant())
      row = b.let("row", min(row, gemm.rowCount() - 1));
    rows.push_back(concat(place.batch, unflatten(row, extentsOf(gemm.rows))));
  }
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
