// A reduction with few results and many terms. Blocks each reduce a part of the terms of some
// results, and the last to finish merges the parts in their order, so every run gives the same
// bits.
#pragma once

#include "cuda/schedules/monoid.h"
#include "schedule/recipe.h"

namespace modelc::cuda {

inline constexpr int64_t threadsOfSplit = 256;

/// Loops with one reduction, which can be merged, and no inner stores.
class SplitReduction {
public:
  SplitReduction(Loops loops, const Machine &gpu, OperandPacker &packer);

  /// Sets the kernel's grid, and returns how many blocks it has.
  Expr emit(KernelBuilder &b, const Expr &thread, const Unaligned &unaligned) const;

private:
  struct Layout;

  Layout layoutFor(const Unaligned &unaligned) const;
  /// Returns whether this is the last block of its tile, whose `partials` then have all the terms.
  Expr mergeParts(KernelBuilder &b, const Expr &thread, const Layout &layout, const Expr &task,
                  const Partials &partials) const;

  Loops loops;
  Monoid monoid;
  int64_t mostBlocks;
  /// For each accumulator, room for the state of every block.
  Values ofBlocks;
};

} // namespace modelc::cuda
