#include "cuda/schedules/tiling.h"

#include "cuda/schedules/access.h"
#include "ir/expr/typical.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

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

constexpr double costOfTooFewBlocks = 1 << 20;

/// Three K tiles in flight cover the latency of memory.
constexpr int64_t mostStages = 4;
/// Beyond this, four warps would need more than 64 registers each for their sums.
constexpr int64_t largestTileOfFourWarps = 128 * 64;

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
/// three K tiles or the whole K axis.
int64_t kTileFor(const Tiling &tile, const ProductSize &size, int64_t lineBytes) {
  constexpr int64_t withoutTensorCores = 16;
  if (tile.precision == Precision::Fp32)
    return withoutTensorCores;
  const int64_t elementBytes = byteSize(storedType(tile.precision));
  const int64_t wholeBytes =
      std::bit_ceil<uint64_t>(std::max(size.depth * elementBytes, sectorBytes));
  const int64_t tileBytes = tile.rows + tile.columns <= 128 ? lineBytes : lineBytes / 2;
  return (size.isExact && wholeBytes <= lineBytes ? wholeBytes : tileBytes) / elementBytes;
}

void addPipeline(Tiling &tiling, int64_t sharedBytes) {
  const int64_t stageBytes =
      (tiling.rows + tiling.columns) * tiling.kTile * byteSize(storedType(tiling.precision));
  tiling.warps = tiling.rows * tiling.columns > largestTileOfFourWarps ? 8 : 4;
  tiling.stages = std::clamp<int64_t>(sharedBytes / stageBytes, 2, mostStages);
}

double cyclesOf(const Tiling &tiling, const ProductSize &size, int multiprocessors) {
  const Precision precision = tiling.precision;
  const auto sums = static_cast<double>(tiling.rows * tiling.columns);
  const double perK = std::max(sums / productsPerCycle(precision),
                               (tiling.rows + tiling.columns) * byteSize(storedType(precision)) /
                                   cachedBytesPerCycle);
  const int64_t depth =
      divideCeil(divideCeil(size.depth, tiling.kTile), tiling.splits) * tiling.kTile;
  const int64_t waves = divideCeil(size.tileCount(tiling) * tiling.splits, multiprocessors);
  const double combining = cyclesToCombineSplits + (tiling.splits * sums / sumsPerCycle);
  return (waves * ((depth * perK) + (sums / sumsPerCycle))) + (tiling.splits > 1 ? combining : 0);
}

} // namespace

int64_t ProductSize::tileCount(const Tiling &tiling) const {
  // Each factor may be an estimate, and their product beyond 64 bits.
  const double tiles = static_cast<double>(batches) * divideCeil(rows, tiling.rows) *
                       divideCeil(columns, tiling.columns);
  return static_cast<int64_t>(std::min<double>(tiles, largestEstimate));
}

std::string toString(const Tiling &tiling) {
  const std::string tile = fmt::format("{}x{}x{}", tiling.rows, tiling.columns, tiling.kTile);
  const std::string split = tiling.splits > 1 ? fmt::format(", split-K {}", tiling.splits) : "";
  return tiling.precision == Precision::Fp32 ? fmt::format("gemm {}{}", tile, split)
                                             : fmt::format("mma {}, {} warps, {} stages{}", tile,
                                                           tiling.warps, tiling.stages, split);
}

Candidates<Tiling> candidates(const ProductSize &size, Precision precision, const Machine &gpu) {
  const bool isWorthSpreading =
      2.0 * size.batches * size.rows * size.columns * size.depth >= flopsWorthSpreading;
  Candidates<Tiling> tilings;
  for (Tiling tiling : tilesFor(size, precision)) {
    tiling.precision = precision;
    tiling.kTile = kTileFor(tiling, size, gpu.caches.lineBytes);
    if (precision != Precision::Fp32)
      addPipeline(tiling, gpu.caches.localBytes);
    const int64_t kTiles = divideCeil(size.depth, tiling.kTile), tiles = size.tileCount(tiling);
    const bool maySplit = size.isExact && tiles < gpu.processors;
    for (tiling.splits = 1; tiling.splits <= (maySplit ? mostSplits : 1); ++tiling.splits) {
      const bool leavesSplitEmpty =
          divideCeil(kTiles, tiling.splits) * (tiling.splits - 1) >= std::max<int64_t>(kTiles, 1);
      const bool hasTooFewBlocks =
          isWorthSpreading && tiles * tiling.splits < fewestBlocksWhenSpread;
      if (!leavesSplitEmpty)
        tilings.push_back({tiling, cyclesOf(tiling, size, gpu.processors) *
                                       (hasTooFewBlocks ? costOfTooFewBlocks : 1)});
    }
  }
  return tilings;
}

} // namespace modelc::cuda
