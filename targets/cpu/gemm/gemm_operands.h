// The microkernel reads its left operand in place, a scalar at a time, and its right operand from
// panels. This brings the operands into those forms.
#pragma once

#include "cpu/gemm/register_tile.h"
#include "fusion/gemm.h"
#include "schedule/packing.h"

namespace modelc::cpu {

/// The right operand as [batches..., panel, K axes..., columns of the panel]. The neighbours along
/// K that one instruction takes lie together, within each column.
struct Panels {
  Value value;
  /// The part of `gemm.rhs` that it holds.
  Expr part;
};

/// A Gemm that is ready for the microkernel, but for its panels, whose width is the tile's.
struct PlainGemm {
  /// Has `packer` copy the left operand unless it is plain already. For a convolution the copy is
  /// the padded image, so there is no im2col buffer.
  PlainGemm(const Product &product, const Machine &machine, OperandPacker &packer);

  /// The guard of a variant for one row, as in decoding. False if the rows are static.
  Expr isOneRow() const;
  Candidates<Tile> tiles(VectorUnit unit) const;
  /// The size of the panels that are read again for each block of rows.
  Expr panelBytes(const Tile &tile) const;
  Panels packRhs(const Tile &tile, OperandPacker &packer) const;

  /// Its `lhs` is a load with constant strides along the K axes, and the last of those is a
  /// multiple of the instruction's group size.
  Gemm gemm;
  DotInstruction instruction;
};

} // namespace modelc::cpu
