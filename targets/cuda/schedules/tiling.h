// The ways to share a product out among blocks, and a rough model of how long each takes.
#pragma once

#include "machine/machine.h"
#include "schedule/choice.h"

namespace modelc::cuda {

struct Tiling {
  /// A block's part of the result, and its K tile: how much of the K axis it holds at a time.
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t kTile = 0;
  /// Split-K: how many blocks share the K axis of one tile.
  int64_t splits = 1;
  /// Null without tensor cores.
  const DotInstruction *mma = nullptr;
  /// On tensor cores: the block's warps, and the K tiles that its pipeline has room for.
  int64_t warps = 0;
  int64_t stages = 0;

  bool operator==(const Tiling &) const = default;
};

/// "gemm 64x64x16, split-K 2", "mma 128x64x32, 4 warps, 4 stages".
std::string toString(const Tiling &tiling);

struct ProductSize {
  int64_t batches = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  /// False if the numbers other than the rows are guesses at dynamic extents.
  bool isExact = true;
  /// The tiling serves from this many rows up to `rows`, and beyond unless it `isBounded`.
  int64_t leastRows = rows;
  bool isBounded = isExact;

  int64_t tileCount(const Tiling &tiling) const;
};

Candidates<Tiling> candidates(const ProductSize &size, const DotInstruction *mma,
                              const Machine &gpu);

} // namespace modelc::cuda
