#include "cpu/gemm/tiles.h"

#include "cpu/loops/loops_common.h"
#include "ir/expr/index.h"
#include "ir/expr/shape.h"

namespace modelc::cpu {
namespace {

/// With fewer rows than this, reading the right operand again costs more than missing the cache.
constexpr int64_t fewestRowsPerBlock = 200;

} // namespace

void Tiles::streamRows() {
  const Shape extents = concat(extentsOf(gemm.batches), {tileCount()});
  forEachInParallel(b, extents, cyclesPerTile() * panelCount(), [&](const Indices &at) {
    b.loop("panel", panelCount(),
           [&](const Expr &panel) { emit({{at.begin(), at.end() - 1}, at.back(), panel}); });
  });
}

void Tiles::streamPanels(int64_t lhsElementBytes, const Caches &caches, const PanelStart &start) {
  const Expr rowBytes = max(gemm.depth() * lhsElementBytes, 1);
  const Expr rowsPerBlock = max(caches.localBytes / rowBytes, fewestRowsPerBlock);
  const Expr blocks = ceilDiv(gemm.rowCount(), rowsPerBlock);
  const Expr tilesPerBlock = ceilDiv(tileCount(), max(blocks, 1));
  const Shape extents = concat(extentsOf(gemm.batches), {blocks, panelCount()});
  forEachInParallel(b, extents, cyclesPerTile() * tilesPerBlock, [&](const Indices &at) {
    const Indices batch(at.begin(), at.begin() + gemm.batches.size());
    const Expr &block = at[batch.size()], &panel = at.back();
    const Expr first = b.let("first", block * tilesPerBlock);
    if (start)
      start(batch, panel);
    b.loop("tile", min(tilesPerBlock, tileCount() - first),
           [&](const Expr &index) { emit({batch, first + index, panel, index, tilesPerBlock}); });
  });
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
