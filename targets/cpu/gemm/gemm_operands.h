// The microkernel reads its left operand in place, a group at a time, and its right operand from
// panels. This brings the operands into those forms.
#pragma once

#include "cpu/gemm/register_tile.h"
#include "fusion/gemm.h"
#include "schedule/packing.h"

namespace modelc::cpu {

/// The columns of a panel that several CPU levels share. That is a whole number of any level's
/// vectors, and a wider tile spans several panels.
inline constexpr int sharedPanelWidth = 16;

/// The right operand as [batches..., panel, K axes..., columns of the panel]. A group of neighbours
/// along K lies together, within each column.
struct Panels {
  Value value;
  /// The part of `gemm.rhs` that it holds.
  Expr part;
  /// The columns of a panel.
  int width = 1;
  /// Whether it is scratch, into which each panel is widened in its turn.
  bool holdsOnlyCurrent = false;
  /// The unused elements after each panel.
  int64_t gap = 0;
};

/// The loops over the K axes, with neighbours merged where the left operand allows.
struct KLoops {
  /// The last counts groups.
  Shape extents;
  /// In the left operand.
  Exprs strides;

  Expr lhsOffset(const Indices &at) const;
};

/// The same numbers as bfloat16 if that changes none, as with float32 weights that were trained in
/// it. Otherwise the constant itself.
Value narrowedWithoutLoss(const Value &constant);

/// The left operand as a load from a copy of this type, whose rows are contiguous.
Expr copyRows(const Gemm &gemm, DType type, OperandPacker &packer);
/// Whether it is a load with constant strides along the K axes.
bool isPlain(const Expr &e, const Exprs &reduced);

/// The best that suits a Product that asGemm() takes.
DotInstruction instructionFor(const Product &product, const Machine &machine);

/// A Gemm that is ready for the microkernel, but for its panels, whose width may be the tile's.
struct PlainGemm {
  /// Has `packer` copy the left operand unless it is plain already. For a convolution the copy is
  /// the padded image, so there is no im2col buffer.
  PlainGemm(const Product &product, const Machine &machine, OperandPacker &packer)
      : PlainGemm(product, instructionFor(product, machine), machine, packer) {}
  PlainGemm(const Product &product, const DotInstruction &instruction, const Machine &machine,
            OperandPacker &packer);

  /// The guard of a variant for one row, as in decoding. False if the rows are static.
  Expr isOneRow() const;
  KLoops kLoops() const;
  /// How many registers the groups of one vector of columns fill.
  int piecesPerVector() const { return groupSize / instruction.groupSize * instruction.rows; }
  Candidates<Tile> tiles(VectorUnit unit) const;
  /// The size of the panels that are read again for each block of rows.
  Expr panelBytes(const Tile &tile) const;
  /// Weights of a half type stay so. Float32 ones are narrowed if that loses nothing, and if they
  /// have more than `cachedBytes` and so come from memory.
  Panels packRhs(const Tile &tile, OperandPacker &packer, int64_t cachedBytes = INT64_MAX) const;
  /// Where the panels have an element. `k` counts through all the K axes.
  Expr offsetIn(const Panels &panels, const Indices &batch, const Expr &k,
                const Expr &column) const;

  /// Its `lhs` is a load of the instruction's type with constant strides along the K axes, and the
  /// last of those is a multiple of `groupSize`.
  Gemm gemm;
  DotInstruction instruction;
  /// Whether the panels must suit other CPUs too.
  bool sharesPanels = false;
  /// The instruction's, or in shared panels a multiple of that.
  int groupSize = 1;

private:
  int panelWidth(const Tile &tile) const;
  Expr panelElement() const;
};

} // namespace modelc::cpu
