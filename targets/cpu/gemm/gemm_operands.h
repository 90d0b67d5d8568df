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
  /// Whether it is scratch, into which each panel is widened in its turn.
  bool holdsOnlyCurrent = false;
};

/// The same numbers as bfloat16 if that changes none, as with float32 weights that were trained in
/// it. Otherwise the constant itself.
Value narrowedWithoutLoss(const Value &constant);

/// The left operand as a load from a copy of this type, whose rows are contiguous.
Expr copyRows(const Gemm &gemm, DType type, OperandPacker &packer);
/// Whether it is a load with constant strides along the K axes.
bool isPlain(const Expr &e, const Exprs &reduced);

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
  /// Weights of a half type stay so. Float32 ones are narrowed if that loses nothing, and if they
  /// have more than `cachedBytes` and so come from memory.
  Panels packRhs(const Tile &tile, OperandPacker &packer, int64_t cachedBytes = INT64_MAX) const;

  /// Its `lhs` is a load with constant strides along the K axes, and the last of those is a
  /// multiple of the instruction's group size.
  Gemm gemm;
  DotInstruction instruction;
};

} // namespace modelc::cpu
