// The seed that the caller gives a run, which random operators mix into their draws.
#pragma once

#include "ir/expr/expr.h"

namespace modelc {

/// Its 64 bits, as a symbol. Shapes are worked out before it is given, so none may mention it: what
/// follows from the seed is data, like an input's elements.
inline Expr runSeed() { return symbol("#seed", {}); }

} // namespace modelc
