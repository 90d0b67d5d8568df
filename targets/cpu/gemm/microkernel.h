#pragma once

#include "cpu/gemm/gemm_operands.h"
#include "cpu/gemm/register_tile.h"
#include "kernel/kernel_builder.h"
#include "kernel/vectorize.h"

namespace modelc::cpu {

/// A Gemm cut into register tiles. It emits one tile; schedules decide in what order they come.
class TiledGemm {
public:
  /// Where a tile is.
  struct Place {
    Indices batch;
    Expr tile;
    Expr panel;
    /// If set, the tile is number `sharer` of `sharers` that fetch the next panel between them.
    Expr sharer;
    Expr sharers;
  };

  /// The left operand must be plain; see makeLhsPlain().
  TiledGemm(KernelBuilder &b, Gemm gemm, Stores epilogue, Panels panels, Tile tile);

  Expr tileCount() const { return ceilDiv(gemm.rowCount(), tile.rows); }
  Expr panelCount() const { return ceilDiv(gemm.columnCount(), tile.width()); }
  Expr panelBytes() const { return panelSize() * byteSize(panels.value.dtype()); }
  Expr cyclesPerTile() const;

  void emit(const Place &place);

private:
  /// The depth loops' extents, the last counted in runs.
  Shape runExtents() const;
  Expr panelSize() const;
  Exprs outerAxes() const;

  void emit(const Place &place, int height);
  Exprs accumulate(const Place &place, const std::vector<Indices> &rows);
  Expr rhsVector(const Place &place, int vector, const Indices &depth, const Expr &offset) const;
  Expr multiply(const Expr &lhsOffset, const Expr &right) const;
  void prefetchNextPanel(const Place &place, const Expr &panelStart, const Expr &runsDone);
  void emitEpilogue(const std::vector<Indices> &rows, const Exprs &sums, const Expr &panel,
                    const Expr &columnsInPanel);

  KernelBuilder &b;
  Gemm gemm;
  Stores epilogue;
  Panels panels;
  Tile tile;
  int run;
  int64_t unrolledSteps;
  /// The loops over the depth, with neighbours merged where the left operand allows.
  Shape depthExtents;
  Exprs depthStrides;
};

} // namespace modelc::cpu
