#include "cpu/gemm/microkernel.h"

#include "cpu/loops/loops_common.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <cmath>

namespace modelc::cpu {
namespace {

constexpr int64_t unrolledFloatSteps = 4;
constexpr int64_t cacheLineBytes = 64;

} // namespace

TiledGemm::TiledGemm(KernelBuilder &b, Gemm given, Stores epilogue, Panels panels, Tile tile)
    : b(b), gemm(std::move(given)), epilogue(std::move(epilogue)), panels(std::move(panels)),
      tile(tile), run(stepsPerRun(gemm)),
      // LLVM would regroup unrolled integer sums, and run out of registers.
      unrolledSteps(gemm.isInteger() ? 1 : unrolledFloatSteps) {
  for (const Expr &axis : gemm.reduced) {
    if (axis.extent().is(1))
      continue;
    const Expr stride = strideOf(offsetOf(gemm.lhs), axis).value();
    if (!depthStrides.empty() && depthStrides.back() == stride * axis.extent()) {
      depthExtents.back() = depthExtents.back() * axis.extent();
      depthStrides.back() = stride;
    } else {
      depthExtents.push_back(axis.extent());
      depthStrides.push_back(stride);
    }
  }
  if (depthExtents.empty()) {
    depthExtents = {1};
    depthStrides = {0};
  }
}

Shape TiledGemm::runExtents() const {
  Shape extents = depthExtents;
  extents.back() = extents.back() / run;
  return extents;
}

Expr TiledGemm::panelSize() const { return product(runExtents()) * run * tile.width(); }
Exprs TiledGemm::outerAxes() const { return concat(gemm.batches, gemm.rows); }

Expr TiledGemm::cyclesPerTile() const {
  return product(runExtents()) * std::lround(tile.cyclesPerStep()) +
         (estimateCycles(FusedKernel{.stores = epilogue}.expressions()) * tile.rows * tile.vectors);
}

/// A static row count ends in a shorter tile. A dynamic one repeats its last row instead.
void TiledGemm::emit(const Place &place) {
  const Expr rest = gemm.rowCount() % tile.rows;
  if (rest.is(0) || !rest.isConstant())
    return emit(place, tile.rows);
  const Expr lastTile = gemm.rowCount() / tile.rows;
  b.when(
      place.tile < lastTile, [&] { emit(place, tile.rows); },
      [&] {
        emit({place.batch, lastTile, place.panel, place.sharer, place.sharers}, *rest.asInteger());
      });
}

void TiledGemm::emit(const Place &place, int height) {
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

/// The sums of a tile, row by row.
Exprs TiledGemm::accumulate(const Place &place, const std::vector<Indices> &rows) {
  const Expr lhsStart = substitute(offsetOf(gemm.lhs), gemm.reduced, Exprs(gemm.reduced.size(), 0));
  Exprs rowStarts, sums;
  for (const Indices &row : rows) {
    rowStarts.push_back(b.let("lhs", valueAt(lhsStart, outerAxes(), row)));
    for (int v = 0; v < tile.vectors; ++v)
      sums.push_back(b.declare("sum", splat(cast(gemm.result.dtype(), 0), tile.lanes)));
  }
  const Expr panel = flatten(place.batch, extentsOf(gemm.batches)) * panelCount() + place.panel;
  const Expr panelStart = b.let("rhs", panel * panelSize());
  const Shape extents = runExtents();

  const auto step = [&](Indices at) {
    const Expr rhsOffset = panelStart + flatten(at, extents) * run * tile.width();
    at.back() = at.back() * run;
    Expr lhsOffset = 0;
    for (size_t i = 0; i < at.size(); ++i)
      lhsOffset = lhsOffset + at[i] * depthStrides[i];
    Exprs updated = sums;
    for (int v = 0; v < tile.vectors; ++v) {
      const Expr right = rhsVector(place, v, at, rhsOffset);
      for (size_t r = 0; r < rows.size(); ++r) {
        Expr &sum = updated[(r * tile.vectors) + v];
        sum = sum + multiply(rowStarts[r] + lhsOffset, right);
      }
    }
    b.assign(sums, std::move(updated));
  };
  b.nest("tap", {extents.begin(), extents.end() - 1}, [&](const Indices &outer) {
    const Expr rounds = extents.back() / unrolledSteps;
    b.loop("round", rounds, [&](const Expr &round) {
      prefetchNextPanel(place, panelStart,
                        flatten(concat(outer, {round * unrolledSteps}), extents));
      for (int u = 0; u < unrolledSteps; ++u)
        step(concat(outer, {round * unrolledSteps + u}));
    });
    b.loop("k", extents.back() % unrolledSteps,
           [&](const Expr &k) { step(concat(outer, {rounds * unrolledSteps + k})); });
  });
  return sums;
}

/// One run of a vector's columns, widened from what the panels hold.
Expr TiledGemm::rhsVector(const Place &place, int vector, const Indices &depth,
                          const Expr &offset) const {
  const Vectorizer overRun(tile.lanes * run, VectorStyle::Simd);
  const Expr within = vector * overRun.lanes() + overRun.lane();
  const Expr column = place.panel * tile.width() + within / run;
  const Expr position = flatten(depth, depthExtents) + within % run;
  const Expr stored = variable("stored", panels.part.dtype());
  const Expr widened =
      valueAt(substitute(gemm.rhs, {panels.part}, {stored}),
              concat(gemm.batches, gemm.reduced, {gemm.column}),
              concat(place.batch, unflatten(position, extentsOf(gemm.reduced)), {column}),
              column < gemm.columnCount());
  const Expr loaded = cast(stored.dtype(), panels.value.at(offset + within));
  return overRun(cast(gemm.lhs.dtype(), substitute(widened, {stored}, {loaded})));
}

Expr TiledGemm::multiply(const Expr &lhsOffset, const Expr &right) const {
  const Expr left = gemm.lhs.source().at(lhsOffset, run);
  return gemm.isInteger() ? dot(left, right) : left * right;
}

/// A tile fetches its share of the next panel, a little in each round.
void TiledGemm::prefetchNextPanel(const Place &place, const Expr &panelStart,
                                  const Expr &runsDone) {
  if (!place.sharer.defined() || place.sharers.is(1))
    return;
  const int64_t lineLength = cacheLineBytes / byteSize(panels.value.dtype());
  const Expr share = ceilDiv(tile.width() * run, place.sharers);
  const int64_t lines = ceilDiv(share * unrolledSteps, lineLength).asInteger().value_or(1);
  const Expr pace = b.let("pace", min(share, lines * lineLength / unrolledSteps));
  for (int64_t line = 0; line < lines; ++line)
    b.prefetch(panels.value, panelStart + panelSize() + line * lineLength +
                                 (place.sharer * product(runExtents()) + runsDone) * pace);
}

void TiledGemm::emitEpilogue(const std::vector<Indices> &rows, const Exprs &sums, const Expr &panel,
                             const Expr &columnsInPanel) {
  const Vectorizer vectorize(tile.lanes, VectorStyle::Simd);
  const Exprs names = concat(outerAxes(), {gemm.column, gemm.result});
  Stores stores;
  for (size_t i = 0; i < sums.size(); ++i) {
    const Expr column = (i % tile.vectors * tile.lanes) + vectorize.lane();
    const Exprs meanings = concat(rows[i / tile.vectors], {panel * tile.width() + column,
                                                           extract(sums[i], vectorize.lane())});
    stores = concat(std::move(stores),
                    vectorize(storesAt(epilogue, names, meanings, column < columnsInPanel)));
    if ((i + 1) % vectorsInLockstep == 0 || i + 1 == sums.size())
      b.write(std::exchange(stores, {}));
  }
}

} // namespace modelc::cpu
