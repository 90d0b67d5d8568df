// Math functions as polynomials, since LLVM would call libm once for each lane.
#pragma once

#include "ir/expr/expr.h"

namespace modelc::cpu {

/// Spells out float32 exp, expm1, log, log1p, tanh and erf in arithmetic that works on vectors.
/// Each is within 8 units in the last place, and right for NaN, the infinities and subnormals.
/// The logistic function has a shorter form, whose subnormal results may be 0.
Expr expandMath(const Expr &e);

} // namespace modelc::cpu
