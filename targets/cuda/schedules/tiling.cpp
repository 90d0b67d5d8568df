#include "cuda/schedules/tiling.h"

#include "cuda/schedules/access.h"
#include "ir/expr/typical.h"
#include "runtime/core/program.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace modelc::cuda {
namespace {

// The model's rates are for one multiprocessor and one cycle. They follow the A100's data sheet,
// and have not been fitted to timings.
constexpr double cachedBytesPerCycle = 32;
/// Of the sums that an epilogue stores, or that the last block of a split collects.
constexpr double sumsPerCycle = 8;
/// Of a load that misses the caches, as one of weights does.
constexpr double latencyCycles = 800;
/// Publishing partial sums, the fence, the counter and collecting are four trips to memory.
constexpr double cyclesToCombineSplits = 3200;
constexpr double scalarProductsPerCycle = 64;
/// Tensor cores multiply twice as many elements of half the size.
constexpr double tensorBytesPerCycle = 2048;

constexpr int64_t mostSplits = 16;
/// A product of this much work gets blocks for over this share of the multiprocessors if it can,
/// whatever the model says: with fewer, too few loads are in flight to keep memory busy. A range of
/// rows gets more at its start, so that no length is much slower than a shorter one.
constexpr double flopsWorthSpreading = 1e8;
constexpr double leastShare = 0.48, leastShareOfRange = 0.75;
constexpr double costOfTooFewBlocks = 1 << 20;

/// A shallow pipeline leaves room for more blocks, and a deep one hides more latency.
constexpr std::array<int64_t, 2> pipelineDepths{4, 8};
/// Beyond this, four warps would need more than 64 registers each for their sums.
constexpr int64_t largestTileOfFourWarps = 128 * 64;
/// As many as the registers of a multiprocessor hold.
constexpr int64_t mostResidentWarps = 16;

int64_t elementBytesOf(const Tiling &tiling) { return tiling.mma ? byteSize(tiling.mma->lhs) : 4; }

int64_t stageBytesOf(const Tiling &tiling) {
  return (tiling.rows + tiling.columns) * tiling.kTile * elementBytesOf(tiling);
}

/// Narrow tiles move more bytes for each product, so they are only for narrow matrices.
std::vector<Tiling> tilesFor(const ProductSize &size, bool hasTensorCores) {
  std::vector<Tiling> tiles{{128, 128}, {64, 64}, {32, 64}};
  if (size.columns % 64 != 0)
    tiles.push_back({64, 32});
  if (!hasTensorCores)
    return tiles;
  tiles.insert(tiles.end(), {{128, 64}, {64, 128}});
  if (size.columns <= 16)
    tiles.push_back({64, 16});
  if (size.rows <= 16)
    tiles.push_back({16, 64});
  return tiles;
}

/// Tensor cores take a whole cache line of each row at a time, if the tile is small or that is the
/// whole K axis.
int64_t kTileFor(const Tiling &tile, const ProductSize &size, int64_t lineBytes) {
  constexpr int64_t withoutTensorCores = 16;
  if (!tile.mma)
    return withoutTensorCores;
  const int64_t elementBytes = elementBytesOf(tile);
  const int64_t wholeBytes =
      std::bit_ceil<uint64_t>(std::max(size.depth * elementBytes, sectorBytes));
  const int64_t tileBytes = tile.rows + tile.columns <= 128 ? lineBytes : lineBytes / 2;
  return (size.isExact && wholeBytes <= lineBytes ? wholeBytes : tileBytes) / elementBytes;
}

/// The tiling with each pipeline that shared memory has room for, and that its K tiles can fill.
std::vector<Tiling> withPipelines(Tiling tiling, int64_t kTiles, int64_t sharedBytes) {
  if (!tiling.mma)
    return {tiling};
  tiling.warps = tiling.rows * tiling.columns > largestTileOfFourWarps ? 8 : 4;
  std::vector<Tiling> tilings;
  for (const int64_t depth : pipelineDepths) {
    const int64_t stages = std::clamp<int64_t>(sharedBytes / stageBytesOf(tiling), 2, depth);
    if (stages > tiling.stages && (tilings.empty() || kTiles > tiling.stages)) {
      tiling.stages = stages;
      tilings.push_back(tiling);
    }
  }
  return tilings;
}

double cyclesOf(const Tiling &tiling, const ProductSize &size, const Machine &gpu) {
  const auto sums = static_cast<double>(tiling.rows * tiling.columns);
  const double productsPerCycle =
      tiling.mma ? tensorBytesPerCycle / elementBytesOf(tiling) : scalarProductsPerCycle;
  const double perKTile =
      std::max(sums * tiling.kTile / productsPerCycle, stageBytesOf(tiling) / cachedBytesPerCycle);
  const int64_t kTiles = divideCeil(std::max<int64_t>(size.depth, 1), tiling.kTile * tiling.splits);
  const double busy = (kTiles * perKTile) + (sums / sumsPerCycle);

  // Without tensor cores, one K tile is in shared memory and the next on its way to registers.
  const int64_t inFlight = tiling.mma ? tiling.stages - 1 : 1;
  const double waiting = latencyCycles * (1 + (static_cast<double>(kTiles) / inFlight));
  const int64_t sharedBytes = std::clamp<int64_t>(tiling.stages, 1, kTiles) * stageBytesOf(tiling);
  const int64_t resident =
      std::clamp<int64_t>(gpu.caches.processorBytes / sharedBytes, 1,
                          mostResidentWarps / std::max<int64_t>(tiling.warps, 4));

  // The blocks that are resident together work while the others wait.
  const int64_t blocks = divideCeil(size.tileCount(tiling) * tiling.splits, gpu.processors);
  const double cycles =
      std::max((blocks * busy) + latencyCycles, divideCeil(blocks, resident) * (busy + waiting));
  const double combining = cyclesToCombineSplits + (tiling.splits * sums / sumsPerCycle);
  return cycles + (tiling.splits > 1 ? combining : 0);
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
  return !tiling.mma ? fmt::format("gemm {}{}", tile, split)
                     : fmt::format("mma {}, {} warps, {} stages{}", tile, tiling.warps,
                                   tiling.stages, split);
}

Candidates<Tiling> candidates(const ProductSize &size, const DotInstruction *mma,
                              const Machine &gpu) {
  ProductSize least = size;
  least.rows = size.leastRows;
  const bool isWorthSpreading =
      2.0 * size.batches * least.rows * size.columns * size.depth >= flopsWorthSpreading;
  const double tooFewBlocks =
      gpu.processors * (least.rows < size.rows ? leastShareOfRange : leastShare);
  Candidates<Tiling> tilings;
  for (Tiling tiling : tilesFor(size, mma != nullptr)) {
    tiling.mma = mma;
    tiling.kTile = kTileFor(tiling, size, gpu.caches.lineBytes);
    const int64_t kTiles = std::max<int64_t>(divideCeil(size.depth, tiling.kTile), 1);
    const int64_t tiles = least.tileCount(tiling);
    const bool maySplit = size.isBounded && tiles < gpu.processors &&
                          size.tileCount(tiling) <= runtime::cudaCounterCount;
    for (tiling.splits = 1; tiling.splits <= (maySplit ? mostSplits : 1); ++tiling.splits) {
      const int64_t share = divideCeil(kTiles, tiling.splits);
      if (share * (tiling.splits - 1) >= kTiles) // The last block would have nothing to do.
        continue;
      const bool hasTooFewBlocks = isWorthSpreading && tiles * tiling.splits <= tooFewBlocks;
      for (const Tiling &one : withPipelines(tiling, share, gpu.caches.localBytes))
        tilings.push_back({one, std::sqrt(cyclesOf(one, least, gpu) * cyclesOf(one, size, gpu)) *
                                    (hasTooFewBlocks ? costOfTooFewBlocks : 1)});
    }
  }
  return tilings;
}

} // namespace modelc::cuda
