// The sums of a product on tensor cores.
#pragma once

#include "cuda/schedules/product_block.h"
#include "cuda/schedules/shared_tile.h"

namespace modelc::cuda {

/// A block's tile of sums, in the registers of its warps as tensor cores keep them. Each warp has a
/// grid of pieces of 16 rows by 8 columns. In each, lane 4g + m holds columns 2m and 2m + 1 of rows
/// g and g + 8.
class MmaAccumulators {
public:
  static constexpr int64_t pieceColumns = 8;

  /// Starts at zero. The warps stand in a grid that is `warpsDown` high.
  MmaAccumulators(KernelBuilder &b, Expr thread, const DotInstruction &mma, int64_t rows,
                  int64_t columns, int64_t warpsDown);

  /// The words of shared memory that store() needs.
  static int64_t wordsToStore(int64_t rows, int64_t columns);

  const Value &registers() const { return sums; }
  int64_t piecesAcross() const { return warpColumns / pieceColumns; }
  /// Where in the registers the sum at column 2m + `next` of row g + 8 `half` of a piece is.
  Expr slot(const Expr &down, const Expr &across, const Expr &half = 0,
            const Expr &next = 0) const {
    return ((down * piecesAcross() + across) * 2 + half) * 2 + next;
  }
  /// Its place in the block's tile.
  Expr rowOf(const Expr &down, const Expr &half) const;
  Expr columnOf(const Expr &across, const Expr &next) const;

  void addProduct(const SharedTile &lhs, const SharedTile &rhs) const;
  /// Likewise with other sums, rounded, as the left operand. Both must be one piece high.
  void addProduct(const MmaAccumulators &lhs, const SharedTile &rhs) const;

  /// Runs the epilogue. The sums pass through `shared`, so that neighbouring threads store
  /// neighbouring vectors. Starts with a barrier.
  void store(const Value &shared, const Gemm &gemm, const TilePlace &place,
             const Unaligned &unaligned) const;

private:
  void multiply(const Exprs &lhs, const SharedTile &rhs, SharedTile::Side side,
                const Expr &slice) const;
  Expr asFragment(const Expr &slice) const;
  void unrolled(const Shape &extents, const std::function<void(const Indices &)> &body) const;

  KernelBuilder &b;
  Expr thread;
  DotInstruction mma;
  int64_t rows;
  int64_t columns;
  int64_t warpRows;
  int64_t warpColumns;
  /// The warp's first row and column in the block's tile.
  Expr top;
  Expr left;
  Value sums;
};

} // namespace modelc::cuda
