// Builds the TreeEnsemble primitive for some trees, and reads what they gave each row and target.
#pragma once

#include "onnx/ops/ml/tree_attributes.h"

namespace modelc {

class Tally {
public:
  /// Takes the node's input down the trees. Only if `tracksVoters` may hasVote() be called.
  Tally(OpContext &op, StatedTrees trees, Op combiner, bool tracksVoters);

  const Expr &rows() const { return totals.shape()[0]; }
  DType dtype() const { return totals.dtype(); }
  /// Whether any leaf that the row reaches votes for the target.
  Expr hasVote(const Expr &row, const Expr &target) const;
  /// The combined votes. Without any, a sum is 0, and so is an extreme if voters are tracked.
  Expr total(const Expr &row, const Expr &target) const;

private:
  Op combiner;
  /// Up to the last that has a vote.
  int64_t targetCount = 1;
  /// Whether the row decides if some target gets a vote. Each target's column is then followed by
  /// one to which all its voters give 1.
  bool countsVoters = false;
  Value totals;
  /// Otherwise, whether each target does. Undefined if all do.
  Value areVoted;
};

} // namespace modelc
