// The register tile reads its left operand in place, one scalar at a time, and its right operand
// from panels. These functions bring the operands into those forms.
#pragma once

#include "fusion/gemm.h"

namespace modelc::cpu {

/// Makes `gemm.lhs` a plain load with constant strides along the reduced axes. If it is not one
/// yet, returns the kernel that stores it so: for a convolution, the padded image.
/// Its depth is then a whole number of runs. Call this before packRhs().
std::optional<FusedKernel> makeLhsPlain(Gemm &gemm, const FusedKernel &kernel);

/// How many steps of the depth one instruction takes. Integers go in pairs of int16, whose products
/// add up exactly; the instruction for pairs of bytes saturates.
inline int64_t stepsPerRun(const Gemm &gemm) { return gemm.isInteger() ? 2 : 1; }

struct Panels {
  /// See Gemm::inPanels().
  Value value;
  /// The part of `gemm.rhs` that it holds.
  Expr part;
  /// Fills it, unless it is a constant.
  std::optional<FusedKernel> packing;
};

Panels packRhs(const Gemm &gemm, int64_t width, const FusedKernel &kernel);

} // namespace modelc::cpu
