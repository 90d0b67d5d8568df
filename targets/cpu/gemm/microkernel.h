// The microkernel: the code for one register tile of a product, over the whole K axis.
#pragma once

#include "cpu/gemm/gemm_operands.h"
#include "kernel/kernel_builder.h"
#include "kernel/vectorize.h"

namespace modelc::cpu {

/// Emits one tile at a time; a schedule decides in what order they come.
class Microkernel {
public:
  /// Where a tile is.
  struct Place {
    Indices batch;
    Expr tile;
    Expr panel;
    /// If set, `prefetchParts` tiles prefetch the next panel between them, and this is one's part.
    Expr prefetchPart;
    Expr prefetchParts;
  };

  Microkernel(KernelBuilder &b, const PlainGemm &problem, Panels panels, Tile tile,
              const Machine &machine);

  Expr tileCount() const { return ceilDiv(gemm.rowCount(), tile.rows); }
  Expr panelCount() const { return ceilDiv(gemm.columnCount(), tile.width()); }
  Expr cyclesPerTile() const;

  void emit(const Place &place);

private:
  /// The extents of the loops over K. The last counts groups: what one instruction takes.
  Shape groupExtents() const;
  Expr panelSize() const;

  void emit(const Place &place, int height);
  Exprs accumulate(const Place &place, const std::vector<Indices> &rows);
  Expr rhsVector(const Place &place, int vector, const Indices &k, const Expr &offset) const;
  Expr multiplyAdd(const Expr &sum, const Expr &lhsOffset, const Expr &right) const;
  void prefetchNextPanel(const Place &place, const Expr &panelStart, const Expr &groupsDone);
  void emitEpilogue(const std::vector<Indices> &rows, const Exprs &sums, const Expr &panel,
                    const Expr &columnsInPanel);

  KernelBuilder &b;
  Gemm gemm;
  DotInstruction instruction;
  Panels panels;
  Tile tile;
  int64_t cacheLineBytes;
  int64_t unrolledGroups;
  /// The loops over K, with neighbours merged where the left operand allows.
  Shape kExtents;
  Exprs kStrides;
};

} // namespace modelc::cpu
