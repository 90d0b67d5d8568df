// Finds the dynamic dimensions that make a tensor empty by being 0.
#pragma once

#include "ir/expr/value.h"

namespace modelc {

/// A size with more symbols than this is taken to have none that empties it. Each try rebuilds the
/// size, and a sum of hundreds of inputs does not become 0 through any one of them.
inline constexpr size_t mostSymbolsTried = 16;

/// The symbols that make `size` 0 by being 0.
Exprs symbolsThatEmpty(const Expr &size);
/// Those that make all of these tensors empty at once.
Exprs symbolsThatEmpty(const Values &tensors);

/// 0 if any of the symbols is, and `count` otherwise.
Expr zeroIfAny(const Exprs &symbols, const Expr &count);

/// Whether a tensor has no elements in any run.
bool isAlwaysEmpty(const Value &tensor);

} // namespace modelc
