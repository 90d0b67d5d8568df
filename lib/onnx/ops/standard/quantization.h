// The rounding that all quantized operators share.
#pragma once

#include "ir/expr/expr.h"

namespace modelc {

/// To an integer type. `quotient` is the real value divided by the scale.
Expr quantize(DType type, const Expr &quotient, const Expr &zeroPoint);

} // namespace modelc
