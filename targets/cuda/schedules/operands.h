// Brings the operands of a product into the form that its kernel wants: when compiling if they are
// constant, and otherwise by a kernel that runs first.
#pragma once

#include "cuda/options.h"
#include "fusion/gemm.h"

namespace modelc::cuda {

/// One side of a product: for each batch, `lines` (rows or columns) that are `steps` deep.
struct Matrix {
  Exprs batches;
  Exprs lines;
  Exprs steps;
  Expr element;
  /// For tensor cores: whether a line, rather than a step, is contiguous in memory.
  bool isAlongDepth = true;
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
  Expr at(const Expr &batch, const Expr &line, const Expr &step) const;
  /// The element of a packed matrix, in terms of the steps that it was packed from.
  Expr inPlaceOf(const Exprs &unpaddedSteps) const;
};

class Operands {
public:
  /// If the region has no loop or branch, what is made for one kernel can serve later ones.
  explicit Operands(bool reusesResults) : reusesResults(reusesResults) {}

  /// Starts on the operands of a kernel.
  void beginFor(const FusedKernel &kernel);
  /// The kernels that must run before it.
  std::vector<FusedKernel> takeKernels() { return std::exchange(kernels, {}); }

  /// A copy in which each line is contiguous and padded with zeros to whole sectors.
  Matrix packed(const Matrix &matrix, std::string_view role);

  /// Makes a product read constant weights packed, in the given precision. Quantized ones stay as
  /// small as they are. Returns them, unless there are none.
  std::optional<Matrix> packWeights(Gemm &gemm, Precision precision);

  /// Makes a convolution read a channels-last copy of its image, unless tensor cores can use the
  /// image as it is.
  void packImage(Gemm &gemm, const Conv &conv, Precision precision);

  /// The same elements as a plain load that can be copied 16 bytes at a time.
  Matrix forTensorCores(Matrix matrix, Precision precision);

private:
  Value tensorOf(const Map &map, std::string_view role);

  bool reusesResults;
  std::string name;
  Origins origins;
  std::vector<FusedKernel> kernels;
  std::unordered_map<Expr, std::pair<Exprs, Value>> results;
};

} // namespace modelc::cuda
