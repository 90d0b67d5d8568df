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
  /// Whether elements are worked out on their way to shared memory, as quantized weights are.
  bool isComputed = false;
  /// What a load that is switched off stands for, if not 0: a zero point that pads an image.
  Expr filler;

  static Matrix lhsOf(const Gemm &gemm) {
    return {gemm.batches, gemm.rows, gemm.reduced, gemm.lhs};
  }
  static Matrix rhsOf(const Gemm &gemm) {
    return {gemm.batches, {gemm.column}, gemm.reduced, gemm.rhs};
  }

  Expr lineCount() const;
  Expr depth() const;
  Expr at(const Expr &batch, const Expr &line, const Expr &k) const;
  /// The same with an index for each axis of the lines.
  Expr at(const Expr &batch, const Indices &line, const Expr &k) const;
  /// The element of a packed matrix, in terms of the K axes that it was packed from.
  Expr inPlaceOf(const Exprs &unpaddedAxes) const;
};

/// A K-major copy, in which each line is padded with zeros to whole sectors.
Matrix packed(const Matrix &matrix, std::string_view role, OperandPacker &packer);

/// Whether each 16 bytes along the matrix's direction are contiguous, aligned, and all inside or
/// all padding.
bool isCopyable(const Matrix &matrix);

/// Makes a product read constant weights K-major, in the given precision. Quantized ones keep their
/// bits. Returns what is stored, unless there are none.
std::optional<Matrix> packWeights(Gemm &gemm, Precision precision, OperandPacker &packer);

/// Makes a convolution read a channels-last copy of its image, unless tensor cores can use the
/// image as it is.
void packImage(Gemm &gemm, const Product &conv, OperandPacker &packer);

/// The same elements as a plain load that can be copied 16 bytes at a time, unless they are
/// quantized weights.
Matrix forTensorCores(Matrix matrix, DType type, Precision precision, OperandPacker &packer);

} // namespace modelc::cuda
