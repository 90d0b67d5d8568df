// Decides which sizes the host works out for a kernel.
#pragma once

#include "ir/expr/expr.h"

namespace modelc {

/// What a kernel must be given to evaluate these expressions: symbols, and formulas of symbols that
/// nest. The kernel treats such a formula as one number, so its code does not grow with the depth
/// of the network before it.
Exprs sizeArguments(const Exprs &expressions);

} // namespace modelc
