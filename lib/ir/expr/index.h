// Simplifies Index expressions (sizes and positions) and proves facts about them. A "provably"
// function returns false when it cannot tell.
#pragma once

#include "ir/expr/expr.h"

namespace modelc {

bool provablyNonNegative(const Expr &index);
inline bool provably(const Expr &condition) { return condition.is(1); }
inline bool provablyDivisible(const Expr &index, const Expr &divisor) {
  return (index % divisor).is(0);
}

/// How much `index` grows when `variable` grows by one, if it is linear in the variable.
std::optional<Expr> strideOf(const Expr &index, const Expr &variable);

/// Undoes a split into quotient and remainder: (x / c) * c + x % c becomes x.
Expr recombine(const Expr &index);

/// The simplifier behind binary(), for scalars of type Index.
Expr indexBinary(Op op, const Expr &a, const Expr &b);

} // namespace modelc
