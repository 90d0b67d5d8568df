#include "cuda/gpu_limits.h"
#include "cuda/schedules/mma_accumulators.h"
#include "cuda/schedules/schedules.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc::cuda {
namespace {

/// Three slabs in flight cover the latency of memory.
constexpr int64_t mostStages = 4;
/// Beyond this, four warps would need more than 64 registers each for their sums.
constexpr int64_t largestTileOfFourWarps = 128 * 64;

} // namespace

Variant scheduleTensorGemm(const TiledProduct &product, const Matrix &lhs, const Matrix &rhs,
                           Precision precision, const Unaligned &unaligned) {
  const Tiling &tile = product.tiling;
  const int64_t warps = tile.rows * tile.columns > largestTileOfFourWarps ? 8 : 4;
  const int64_t warpsDown = tile.rows == fragmentLines      ? 1
                            : tile.columns == fragmentLines ? warps
                                                            : 2;
  KernelBuilder b(product.name, HalfCasts::Native);
  const Expr thread = b.threads(warps * warpSize);
  const ProductBlock block(b, product);

  const DType type = lhs.element.dtype();
  const int64_t lhsWords = SharedTile::wordsFor(type, tile.rows, tile.depth);
  const int64_t stageWords = lhsWords + SharedTile::wordsFor(type, tile.columns, tile.depth);
  const int64_t stages = std::clamp<int64_t>(mostSharedBytes / 4 / stageWords, 2, mostStages);
  const Value shared = b.local("shared", DType::UInt32,
                               std::max(std::min(stages, block.slabCount.bounds().max) * stageWords,
                                        WarpSums::wordsToStore(tile.rows, tile.columns)),
                               LocalBuffer::Space::Shared);
  const auto tilesOf = [&](const Expr &slab) {
    const Expr start = b.let("stage", slab % stages) * stageWords;
    return std::pair(
        SharedTile(b, thread, lhs, tile.rows, tile.depth, shared, start),
        SharedTile(b, thread, rhs, tile.columns, tile.depth, shared, start + lhsWords));
  };
  // A group is committed even if it is empty, so that counting groups counts slabs.
  const auto fetch = [&](const Expr &slab) {
    b.when(slab < block.slabCount, [&] {
      const auto [rows, columns] = tilesOf(slab);
      const Expr firstStep = b.let("slab", block.firstSlab + slab) * tile.depth;
      rows.fetch(block.place.batch, block.place.firstRow, firstStep, unaligned);
      columns.fetch(block.place.batch, block.place.firstColumn, firstStep, unaligned);
    });
    b.call({"commitCopies"});
  };

  const WarpSums sums(b, thread, precision, tile.rows, tile.columns, warpsDown);
  b.loop("early", stages - 1, fetch);
  b.loop("current", block.slabCount, [&](const Expr &slab) {
    b.call({fmt::format("awaitCopies<{}>", stages - 2)});
    // After this, the slab has arrived from all threads, and they are done with the one before.
    b.barrier();
    fetch(slab + stages - 1);
    const auto [rows, columns] = tilesOf(slab);
    sums.addProduct(rows, columns);
  });
  block.whenComplete(sums.registers(), thread, [&] {
    sums.store(shared, product.gemm, product.epilogue, block.place, unaligned);
  });
  return b.finish();
}

} // namespace modelc::cuda
