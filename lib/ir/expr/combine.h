// Joins a list of expressions into one.
#pragma once

#include "ir/expr/expr.h"

#include <algorithm>

namespace modelc {

/// The terms, of which there is at least one, joined by a binary operation.
inline Expr combine(Op operation, const Exprs &terms) {
  return *std::ranges::fold_left_first(terms, std::bind_front(binary, operation));
}

} // namespace modelc
