#include "cuda/schedules/mma_accumulators.h"
#include "cuda/schedules/product.h"

#include <algorithm>

namespace modelc::cuda {

Launch buildTensorGemm(const TiledProduct &product, const Matrix &lhs, const Matrix &rhs,
                       const Unaligned &unaligned) {
  const Tiling &tile = product.tiling;
  const int64_t warps = tile.warps, stages = tile.stages;
  const int64_t warpsDown = tile.rows == fragmentLines      ? 1
                            : tile.columns == fragmentLines ? warps
                                                            : 2;
  KernelBuilder b(product.name, VectorStyle::AlignedAccesses);
  const Expr thread = b.threads(warps * warpSize);
  const ProductBlock block(b, product);

  const DType type = lhs.element.dtype();
  const int64_t lhsWords = SharedTile::wordsFor(type, tile.rows, tile.kTile);
  const int64_t stageWords = lhsWords + SharedTile::wordsFor(type, tile.columns, tile.kTile);
  const Value shared =
      b.local("shared", DType::UInt32,
              std::max(std::min(stages, block.kTileCount.bounds().max) * stageWords,
                       MmaAccumulators::wordsToStore(tile.rows, tile.columns)),
              LocalBuffer::Space::Shared);
  const auto tilesOf = [&](const Expr &kTile) {
    const Expr start = b.let("stage", kTile % stages) * stageWords;
    return std::pair(
        SharedTile(b, thread, lhs, tile.rows, tile.kTile, shared, start),
        SharedTile(b, thread, rhs, tile.columns, tile.kTile, shared, start + lhsWords));
  };
  const Value located = tilesOf(0).first.locateLines(block.place.firstRow, unaligned);
  // A group is committed even if it is empty, so that counting groups counts K tiles. Returns the
  // stores of computed weights, which need not wait for their loads just yet.
  const auto fetch = [&](const Expr &kTile) {
    const auto [rows, columns] = tilesOf(kTile);
    const Expr firstK = b.let("kTile", block.firstKTile + kTile) * tile.kTile;
    const auto &[batch, firstRow, firstColumn] = block.place;
    b.when(kTile < block.kTileCount, [&] {
      rows.fetch(batch, firstRow, firstK, unaligned, located);
      if (!rhs.isComputed)
        columns.fetch(batch, firstColumn, firstK, unaligned);
    });
    b.call({"commitCopies"});
    return rhs.isComputed
               ? columns.load(batch, firstColumn, firstK, kTile < block.kTileCount, unaligned)
               : Stores{};
  };

  const MmaAccumulators sums(b, thread, *tile.mma, tile.rows, tile.columns, warpsDown);
  b.loop("early", stages - 1, [&](const Expr &kTile) { b.write(fetch(kTile)); });
  b.loop("current", block.kTileCount, [&](const Expr &kTile) {
    b.call({.function = "awaitCopies", .immediates = {stages - 2}});
    // After this, the K tile has arrived from all threads, and they are done with the one before.
    b.barrier();
    const Stores weights = fetch(kTile + stages - 1);
    const auto [rows, columns] = tilesOf(kTile);
    sums.addProduct(rows, columns);
    b.write(weights);
  });
  block.whenComplete(sums.registers(), thread,
                     [&] { sums.store(shared, product.gemm, block.place, unaligned); });
  Launch launch = b.finish();
  launch.details = detailsOf(tile);
  return launch;
}

} // namespace modelc::cuda
