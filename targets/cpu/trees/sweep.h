// Finds the leaves of a small tree with vectors. A sweep visits every split, parents first, and
// moves those rows on that stand at it. A row's place is one byte, and no lane loads by itself.
#pragma once

#include "kernel/kernel_builder.h"
#include "schedule/tree_tables.h"

namespace modelc::cpu {

class SweepTable {
public:
  /// As many as give each split a few independent vectors.
  static constexpr int rows = 64;

  /// The splits that sweeping all trees visits. Nothing if a byte cannot number some tree's nodes.
  static std::optional<int64_t> countSplits(const Forest &forest, const SplitForest &splits);

  SweepTable(const Forest &forest, const SplitForest &splits, const KeySlots &slots,
             const Votes &votes, const std::string &name);

  /// Writes to `places` where each row ends. `keys` has the rows side by side in each slot.
  void sweep(KernelBuilder &b, const Expr &tree, const Value &keys, const Value &places) const;
  Expr payload(const Expr &tree, const Expr &place) const;

private:
  /// For each visit of a split: its slot's offset and its threshold; its place and its low child's.
  Value tests;
  Value moves;
  /// By place.
  Value payloads;
  /// Where each tree starts among the visits, and among the payloads.
  Value firstVisits;
  Value firstPayloads;
};

} // namespace modelc::cpu
