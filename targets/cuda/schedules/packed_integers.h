// Turns 16 bytes of quantized weights into floats, without the slow instruction that converts an
// integer.
#pragma once

#include "cuda/schedules/operands.h"
#include "kernel/kernel_builder.h"

namespace modelc::cuda {

/// K-major weights of 2, 4 or 8 bits, whose elements are (number - zero point) * scale.
class PackedIntegers {
public:
  /// Nothing unless the right operand is such. In a reduced precision, it may also be rounded.
  static std::optional<PackedIntegers> of(const Gemm &gemm, Precision precision);

  /// How many weights 16 bytes hold.
  int runLength() const;

  /// Starts the load of a run of one column, and returns its words.
  Expr loadRun(KernelBuilder &b, const Expr &column, const Expr &run) const;
  void prefetchRun(KernelBuilder &b, const Expr &column, const Expr &run) const;
  /// The product of that run with as many floats.
  Expr dot(KernelBuilder &b, const Expr &words, const Expr &column, const Expr &run,
           const Exprs &floats) const;

private:
  PackedIntegers(Matrix numbers, Expr zeroPoint, Expr scale)
      : numbers(std::move(numbers)), zeroPoint(std::move(zeroPoint)), scale(std::move(scale)) {}

  Address addressOf(const Expr &column, const Expr &run) const;

  Matrix numbers;
  Expr zeroPoint;
  Expr scale;
};

} // namespace modelc::cuda
