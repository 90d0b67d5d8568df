// Walking and rewriting expressions. Shared subexpressions are visited once.
#pragma once

#include "ir/expr/value.h"

#include <unordered_map>

namespace modelc {

using Substitution = std::unordered_map<Expr, Expr>;

/// Calls `action` on every subexpression, operands first.
void visit(const Exprs &roots, const std::function<void(const Expr &)> &action);
/// The subexpressions with this operation, in a fixed order.
Exprs collect(const Exprs &roots, Op op);
/// The values that are loaded from, each once, in a fixed order.
Values loadedValues(const Exprs &roots);

/// Whether a variable or symbol occurs in `e`.
bool dependsOn(const Expr &e, const Expr &variable);
bool dependsOnAny(const Expr &e, const Exprs &variables);
/// Those of `axes` that occur in it, in their order.
Exprs axesUsed(const Expr &e, Exprs axes);

/// Rebuilds `e` from the leaves up, passing each rebuilt node through `change`.
Expr rewrite(const Expr &e, const std::function<Expr(const Expr &)> &change);
/// The same, but only loads go through `change`.
Expr rewriteLoads(const Expr &e, const std::function<Expr(const Expr &)> &change);
/// Replaces any subexpressions, all at once. Replacements are not looked into.
Expr substitute(const Expr &e, const Substitution &replacements);
Expr substitute(const Expr &e, const Exprs &from, const Exprs &to);

/// `e` with its loads and checks switched off where `condition` is false.
Expr predicated(const Expr &condition, const Expr &e);
/// Like select(), but `inside` may load out of bounds where `condition` is false.
Expr guarded(const Expr &condition, const Expr &inside, const Expr &otherwise);

} // namespace modelc
