// What the schedules of both targets need to know about a fused kernel, and the weights they pack.
#pragma once

#include "fusion/fused_kernel.h"

namespace modelc {

/// A kernel's MatMul with its axes sorted by role: for each batch, a matrix of rows times a matrix
/// of columns.
struct Gemm {
  Exprs batches; ///< Axes other than the column that `rhs` varies along.
  Exprs rows;    ///< Those that it does not.
  Expr column;   ///< The last axis; `lhs` does not vary along it.
  Exprs reduced;
  Expr lhs;
  Expr rhs;
  Expr result; ///< The variable that stands for the sum in the kernel's stores.
  /// Whether `lhs` and `rhs` have changed places to make that so.
  bool isSwapped = false;

  Expr batchCount() const;
  Expr rowCount() const;
  Expr columnCount() const { return column.extent(); }
  Expr depth() const;
  /// Whether the operands are centered bytes, and the sums int32.
  bool isInteger() const { return result.dtype() == DType::Int32; }

  /// The part of `rhs` to store when compiling: all of it, or else the load of the bytes that it
  /// widens, so that weights stay as small as they are. Nothing if it is not known yet.
  std::optional<Expr> constantPartOfRhs() const;
  /// A part of `rhs` as [batches..., panel, reduced..., column within the panel], padded with
  /// zeros. Each column holds `run` neighbours along the last reduced axis, whose extent it must
  /// divide.
  Map inPanels(const Expr &part, int64_t width, int64_t run = 1) const;
};

/// Nothing if the kernel is not a MatMul of float32 or of centered bytes that a register tile
/// suits: a depthwise convolution or a dot product, say.
std::optional<Gemm> asGemm(const FusedKernel &kernel);

/// What its kernel is called: "matmul", "conv", "int8_conv".
std::string kernelName(const FusedKernel &kernel, const Gemm &gemm);

/// The row-major position of a point of these axes.
Expr offsetAlong(const Exprs &axes);

/// Whether the sweeps may be split among lanes, and walk memory more closely than the axes do.
bool sweepsAlongRows(const FusedKernel &kernel);

/// The type in which to keep an accumulator that takes this many steps. A float32 sum that may be
/// long is kept in float64, since its error would grow with its length.
DType accumulatorType(const Accumulator &accumulator, const Expr &steps);

/// Coalesces the axes, and rearranges constants so that they too are contiguous along the last.
FusedKernel prepareLoops(FusedKernel kernel);

/// Whether to store a tensor of `size` such elements in the library. Not if it is far larger than
/// the constants that it is made from: a few bytes of model may describe gigabytes of ones.
bool isWorthStoring(const Expr &element, const Expr &size);

} // namespace modelc
