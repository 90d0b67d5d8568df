// What the tiled schedules share: a block's place in the product, and split-K.
#pragma once

#include "cuda/schedules/tiling.h"
#include "fusion/gemm.h"
#include "kernel/kernel_builder.h"

namespace modelc::cuda {

/// A product, and how it is shared out among blocks.
struct TiledProduct {
  std::string name;
  Gemm gemm;
  Tiling tiling;
  /// With split-K: room for the sums of every block.
  Value partialSums;
};

/// Where a block's tile lies in the result of a product.
struct TilePlace {
  Expr batch;
  Expr firstRow;
  Expr firstColumn;
};

/// The epilogue at one element, whose row and column are counted from the start of the batch.
Stores epilogueAt(const Gemm &gemm, const Expr &batch, const Expr &row, const Expr &column,
                  const Expr &sum);

/// A tiling as the graph JSON shows it.
Details detailsOf(const Tiling &tiling);

/// The part of a product that the current block computes: a tile, over a range of K tiles.
class ProductBlock {
public:
  /// Sets the kernel's grid.
  ProductBlock(KernelBuilder &b, const TiledProduct &product);

  /// Runs `finish` in the one block that ends up with the tile's whole `sums`. The blocks' parts
  /// are added in a fixed order, whichever of them arrives last.
  void whenComplete(const Value &sums, const Expr &thread, const KernelBuilder::Body &finish) const;

  TilePlace place;
  Expr firstKTile;
  Expr kTileCount;

private:
  KernelBuilder &b;
  const TiledProduct &product;
  Expr tile;
  Expr split;
};

} // namespace modelc::cuda
