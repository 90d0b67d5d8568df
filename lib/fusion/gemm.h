// Sees a Product as a batch of matrix multiplications, which is what tiled schedules take.
#pragma once

#include "fusion/fused_kernel.h"

namespace modelc {

/// A Product with its axes sorted by role: for each batch, a matrix of rows times one of columns.
struct Gemm {
  Exprs batches; ///< Axes other than the column that `rhs` varies along.
  Exprs rows;    ///< Those that it does not.
  Expr column;   ///< The last axis; `lhs` does not vary along it.
  Exprs reduced; ///< The K axes.
  Expr lhs;
  Expr rhs;
  Expr sum; ///< The variable that stands for the sum in the epilogue.
  Stores epilogue;
  /// Whether the Product's `lhs` and `rhs` have changed places, to put the weights on the right.
  bool isSwapped = false;

  Expr batchCount() const;
  Expr rowCount() const;
  Expr columnCount() const { return column.extent(); }
  /// K: how many products go into each sum.
  Expr depth() const;
  /// Whether the operands are centered bytes, and the sums int32.
  bool isInteger() const { return sum.dtype() == DType::Int32; }

  /// The part of `rhs` to store when compiling: all of it, or else the quantized numbers that it
  /// widens, so that weights stay as small as they are. Nothing if it is not known yet.
  std::optional<Expr> constantPartOfRhs() const;
  /// Whether that is all of `rhs`.
  bool hasPlainWeights() const { return constantPartOfRhs() == rhs; }
  /// Whether it is int8, and `rhs` only widens it to int32.
  bool hasByteWeights() const;

  /// The epilogue of one element. `row` has an index for each of the batches and the rows.
  Stores epilogueAt(const Indices &row, const Expr &columnIndex, const Expr &total,
                    const Expr &active = true) const;
};

/// Nothing unless the product is of float32 or of centered bytes, and a tile suits it. None suits a
/// depthwise convolution or a dot product.
std::optional<Gemm> asGemm(const Product &product);

/// Whether it is a Gemm with one matrix of weights on the right, along its last axis.
bool multipliesByWeights(const Product &product);
/// Whether two products have the same axes, but for the last.
bool haveSameRows(const Product &a, const Product &b);

/// Whether they multiply the same rows by weights of one form, and `later` reads nothing that
/// `earlier` stores but for what it stores at the same point. One thread can then do both there.
bool canBeSiblings(const Product &earlier, const Product &later);

/// What its kernel is called: "matmul", "conv", "int8_conv".
std::string kernelName(const Product &product, const Gemm &gemm);

/// Whether to store a tensor of `size` such elements in the library. Not if it is far larger than
/// the constants that it is made from: a few bytes of model may describe gigabytes of ones.
bool isWorthStoring(const Expr &element, const Expr &size);

} // namespace modelc
