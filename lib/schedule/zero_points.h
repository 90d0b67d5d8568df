// Takes the zero points out of an integer product, so that it multiplies bytes as they are stored:
//
//   Σ (a - za)(b - zb) = Σ ab - za Σ b - zb Σ (a - za)
//
// The sums of the columns and of the rows are found first, and the epilogue applies them. All of
// this holds in int32, even if that wraps.
#pragma once

#include "fusion/gemm.h"
#include "schedule/packing.h"

namespace modelc {

/// An element of an operand as `number - zeroPoint`. Both are int32.
struct Uncentered {
  Expr number;
  Expr zeroPoint;
};

/// Finds a number that `type` holds. Where the element is padding, that is the zero point.
std::optional<Uncentered> uncentered(const Expr &element, DType type);

/// Whether each operand has such a number, and a zero point that does not vary within a sum.
bool canFoldZeroPoints(const Gemm &gemm, DType lhsType, DType rhsType);

/// The same product of those numbers.
Gemm foldZeroPoints(Gemm gemm, DType lhsType, DType rhsType, OperandPacker &packer);

} // namespace modelc
