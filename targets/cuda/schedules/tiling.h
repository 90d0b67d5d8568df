#pragma once

#include "cuda/options.h"
#include "kernel/kernel.h"

namespace modelc::cuda {

struct ProductSize {
  int64_t batches = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  /// False if the numbers are guesses at dynamic extents, and no bound on the tiles is known.
  bool isExact = true;

  int64_t tileCount(const Tiling &tiling) const;
};

/// The tile, and how many blocks share its depth, that a rough model of the GPU finds quickest.
Tiling chooseTiling(const ProductSize &size, Precision precision, int multiprocessors);

} // namespace modelc::cuda
