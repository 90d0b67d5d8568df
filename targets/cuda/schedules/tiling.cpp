#include "cuda/schedules/tiling.h"

#include "cuda/schedules/access.h"
#include "fusion/precision.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace modelc::cuda {
namespace {

// The model's rates are for one multiprocessor and one cycle. They follow the A100's data sheet,
// and have not been fitted to timings.
constexpr double cachedBytesPerCycle = 32;
/// Of the sums that an epilogue stores, or that the last block of a split collects.
constexpr double sumsPerCycle = 8;
/// Publishing partial sums, the fences and the counter are three trips to the second-level cache.
constexpr double cyclesToCombineSplits = 2000;

double productsPerCycle(Precision precision) {
  return precision == Precision::Fp32 ? 64 : precision == Precision::Tf32 ? 512 : 1024;
}

constexpr int64_t mostSplits = 16;
/// A product of this much work gets this many blocks if it can, whatever the model says: with
/// fewer, too few loads are in flight to keep memory busy.
constexpr double flopsWorthSpreading = 1e8;
constexpr int64_t fewestBlocksWhenSpread = 64;

int64_t piecesOf(int64_t extent, int64_t piece) { return (extent + piece - 1) / piece; }

/// Narrow tiles move more bytes for each product, so they are only for narrow matrices.
std::vector<Tiling> tilesFor(const ProductSize &size, Precision precision) {
  std::vector<Tiling> tiles{{128, 128}, {64, 64}, {32, 64}};
  if (size.columns % 64 != 0)
    tiles.push_back({64, 32});
  if (precision == Precision::Fp32)
    return tiles;
  tiles.insert(tiles.end(), {{128, 64}, {64, 128}});
  if (size.columns <= 16)
    tiles.push_back({64, 16});
  if (size.rows <= 16)
    tiles.push_back({16, 64});
  return tiles;
}

/// Tensor cores take a whole cache line of each row at a time, if shared memory then still holds
/// three slabs or the whole depth.
int64_t slabDepthFor(const Tiling &tile, const ProductSize &size, Precision precision) {
  constexpr int64_t plainSlabDepth = 16, lineBytes = 128;
  if (precision == Precision::Fp32)
    return plainSlabDepth;
  const int64_t elementBytes = byteSize(storedType(precision));
  const int64_t wholeBytes =
      std::bit_ceil<uint64_t>(std::max(size.depth * elementBytes, sectorBytes));
  const int64_t slabBytes = tile.rows + tile.columns <= 128 ? lineBytes : lineBytes / 2;
  return (size.isExact && wholeBytes <= lineBytes ? wholeBytes : slabBytes) / elementBytes;
}

double cyclesOf(const Tiling &tiling, const ProductSize &size, Precision precision,
                int multiprocessors) {
  const auto sums = static_cast<double>(tiling.rows * tiling.columns);
  const double perStep = std::max(sums / productsPerCycle(precision),
                                  (tiling.rows + tiling.columns) * byteSize(storedType(precision)) /
                                      cachedBytesPerCycle);
  const int64_t steps = piecesOf(piecesOf(size.depth, tiling.depth), tiling.splits) * tiling.depth;
  const int64_t waves = piecesOf(size.tileCount(tiling) * tiling.splits, multiprocessors);
  const double combining = cyclesToCombineSplits + (tiling.splits * sums / sumsPerCycle);
  return (waves * ((steps * perStep) + (sums / sumsPerCycle))) +
         (tiling.splits > 1 ? combining : 0);
}

} // namespace

int64_t ProductSize::tileCount(const Tiling &tiling) const {
  return batches * piecesOf(rows, tiling.rows) * piecesOf(columns, tiling.columns);
}

Tiling chooseTiling(const ProductSize &size, Precision precision, int multiprocessors) {
  std::vector<Tiling> candidates;
  for (Tiling tiling : tilesFor(size, precision)) {
    tiling.depth = slabDepthFor(tiling, size, precision);
    tiling.tensorCores = precision == Precision::Fp32 ? "" : toString(precision);
    const int64_t slabs = piecesOf(size.depth, tiling.depth);
    const bool maySplit = size.isExact && size.tileCount(tiling) < multiprocessors;
    for (tiling.splits = 1; tiling.splits <= (maySplit ? mostSplits : 1); ++tiling.splits)
      if (piecesOf(slabs, tiling.splits) * (tiling.splits - 1) < std::max<int64_t>(slabs, 1))
        candidates.push_back(tiling);
  }
  const bool isWorthSpreading =
      2.0 * size.batches * size.rows * size.columns * size.depth >= flopsWorthSpreading;
  return std::ranges::min(candidates, {}, [&](const Tiling &tiling) {
    const bool isCramped =
        isWorthSpreading && size.tileCount(tiling) * tiling.splits < fewestBlocksWhenSpread;
    return std::tuple(isCramped, cyclesOf(tiling, size, precision, multiprocessors));
  });
}

} // namespace modelc::cuda
