// Collects what a model's shape checks imply about its dynamic sizes, so that later sizes can be
// simplified further than the bounds of their symbols alone allow.
#pragma once

#include "ir/expr/rewrite.h"
#include "ir/graph/graph.h"

#include <unordered_set>

namespace modelc {

/// A *factor* here is an Index that is not a constant, a sum or a product: a symbol, a division, a
/// minimum, a choice. The facts are bounds on factors, and what some of them equal.
class SizeFacts {
public:
  /// Assumes the condition from now on. If it is neither a bound nor an equality, it is only
  /// remembered as a whole.
  void learn(const Expr &condition);
  /// Learns the requirements that a composite always checks, and notes the extents of its results.
  void learnFrom(const Node &composite);

  /// False if it cannot tell.
  bool proves(const Expr &condition) const;

  /// Removes each min, max and select whose outcome follows from the facts. The extents of earlier
  /// tensors stay as they are, so that a size that is copied from one remains the same expression.
  Expr simplify(const Expr &e) const;

private:
  void learnEqual(const Expr &a, const Expr &b);
  void learnNonNegative(const Expr &index);
  void learnBounds(const Expr &factor, Interval range);

  Expr withEqualities(const Expr &e) const;
  Expr withBounds(const Expr &e) const;

  std::unordered_set<Expr> conditions;
  Substitution equalities;
  std::unordered_map<Expr, Interval> bounds;
  std::unordered_set<Expr> factorsOfExtents;

  /// Caches of withEqualities() and withBounds(), cleared by a new fact.
  mutable Substitution equated, bounded;
};

} // namespace modelc
