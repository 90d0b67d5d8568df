// Brings the operands of a product into the form that its GPU kernel reads.
#pragma once

#include "fusion/gemm.h"
#include "schedule/packing.h"

namespace modelc::cuda {

/// One side of a product: for each batch, `lines` (rows or columns) that run along the K axes.
struct Matrix {
  Exprs batches;
  Exprs lines;
  Exprs kAxes;
  Expr element;
  /// Whether memory is contiguous along K, rather than across the lines.
  bool isKMajor = true;
  /// For tensor cores: whether float32 elements have yet to be rounded to tf32.
  bool needsRounding = false;

  static Matrix lhsOf(const Gemm &gemm) {
    return {gemm.batches, gemm.rows, gemm.reduced, gemm.lhs};
  }
  static Matrix rhsOf(const Gemm &gemm) {
    return {gemm.batches, {gemm.column}, gemm.reduced, gemm.rhs};
  }

  Expr lineCount() const;
  Expr depth() const;
  Expr at(const Expr &batch, const Expr &line, const Expr &k) const;
  /// The element of a packed matrix, in terms of the K axes that it was packed from.
  Expr inPlaceOf(const Exprs &unpaddedAxes) const;
};

/// A K-major copy, in which each line is padded with zeros to whole sectors.
Matrix packed(const Matrix &matrix, std::string_view role, OperandPacker &packer);

/// Makes a product read constant weights packed, in the given precision. Quantized ones stay as
/// small as they are. Returns them, unless there are none.
std::optional<Matrix> packWeights(Gemm &gemm, Precision precision, OperandPacker &packer);

/// Makes a convolution read a channels-last copy of its image, unless tensor cores can use the
/// image as it is.
void packImage(Gemm &gemm, const Product &conv, OperandPacker &packer);

/// The same elements as a plain load that can be copied 16 bytes at a time.
Matrix forTensorCores(Matrix matrix, Precision precision, OperandPacker &packer);

} // namespace modelc::cuda
