// The tables from which every target's kernels read a forest, and the expressions that read them.
#pragma once

#include "ir/expr/tables.h"
#include "schedule/splits.h"

namespace modelc {

/// A row's keys lie in numbered slots. Slot 0 holds the lowest key, which is above no threshold.
class KeySlots {
public:
  /// Neighbouring slots are `stride` elements apart.
  KeySlots(const SplitForest &splits, int64_t stride, const std::string &name);

  int64_t size() const { return (1 + (featureCount * sides)) * stride; }
  /// `position` counts the features that are tested.
  template <class T> T offsetOf(const T &position, MissingSide missing) const {
    return (1 + position * sides + std::to_underlying(missing)) * stride;
  }
  int64_t offsetOf(const Split &split) const {
    return offsetOf<int64_t>(split.feature, split.missing);
  }
  /// The input's column at that position.
  Expr featureAt(const Expr &position) const;
  /// A feature has a slot for each.
  std::span<const MissingSide> missingSides() const;

  int64_t featureCount;

private:
  int64_t sides;
  int64_t stride;
  Value features;
};

/// A key as the unsigned word that a walk compares: a CPU adds the carry of that to the node.
Expr unsignedKey(const Expr &key);

/// What a leaf hands on is its payload, one unsigned word. That is the weight itself if each tree
/// votes for one target, and otherwise the leaf's number.
class Votes {
public:
  Votes(const Forest &forest, const SplitForest &splits, const std::string &name);

  DType wordType() const;
  int64_t payloadOf(Forest::Child leaf) const;

  /// How many neighbouring targets a leaf votes for.
  int64_t width() const { return forest->width(); }
  Expr firstTarget(const Expr &tree, const Expr &payload) const;
  Expr weight(const Expr &payload, const Expr &position) const;
  Expr identity() const;
  Expr combine(const Expr &total, const Expr &weight) const;

private:
  const Forest *forest;
  bool areInline = false;
  /// By tree if the weights are inline, and otherwise by leaf. Undefined if all are 0.
  Value firstTargets;
};

/// For walking from a root to a leaf without branching. The two children of a split lie side by
/// side, and a leaf leads to itself, so rows can take the same number of steps in lockstep.
class WalkTable {
public:
  WalkTable(const Forest &forest, const SplitForest &splits, const KeySlots &slots,
            const Votes &votes, const std::string &name);

  /// Also where the tree starts in `words`. For the tree after the last, where they end.
  Expr root(const Expr &tree) const { return roots.at(tree); }
  /// The steps after which every row is at a leaf.
  Expr depth(const Expr &tree) const;
  /// `keyAt` gives the unsignedKey() at a slot's offset.
  Expr step(const Expr &node, const std::function<Expr(const Expr &)> &keyAt) const;
  /// The offset of the node's slot, which is 0 only at a leaf.
  Expr slot(const Expr &node) const;
  Expr payload(const Expr &leaf) const;

  Value words;
  int64_t deepest = 0;

private:
  Value roots;
  Value depths;
};

} // namespace modelc
