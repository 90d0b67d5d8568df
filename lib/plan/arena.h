// Packs intermediate tensors into one allocation, the arena, reusing the memory of those that are
// no longer live.
#pragma once

#include "ir/expr/expr.h"

namespace modelc {

/// A block that is live from step `first` to step `last`, both included.
struct Lifetime {
  Expr bytes;
  size_t first = 0;
  size_t last = 0;
};

struct ArenaLayout {
  Exprs offsets;
  Expr bytes = 0;
  /// The most bytes that are live at once. With thousands of blocks it holds only for typical
  /// sizes.
  Expr lowerBound = 0;
};

/// Places blocks so that those that are live together never overlap, whatever the symbols are.
/// Offsets are sums of sizes, and so share their alignment.
ArenaLayout packArena(const std::vector<Lifetime> &blocks);

} // namespace modelc
