// Restates every test of a forest as splits of one form: an integer key is at most a threshold, or
// it is above. Keys are ordered like the features, so each row still reaches the same leaf.
#pragma once

#include "ir/graph/forest.h"

#include <array>

namespace modelc {

/// Whether the key of NaN lies below or above those of all numbers.
enum class MissingSide : uint8_t { Low, High };

/// The signed integer type as large as float32 or float64.
DType keyTypeFor(DType real);
Expr keyOf(const Expr &feature, MissingSide missing);

struct Split {
  int64_t threshold = 0;
  /// For a key up to the threshold, and for one above. A Child names a split instead of a branch.
  std::array<Forest::Child, 2> children{};
  /// A position in SplitForest::features.
  int32_t feature = 0;
  MissingSide missing = MissingSide::Low;
};

struct SplitForest {
  explicit SplitForest(const Forest &forest);

  /// The splits of a tree that are not yet `seen`, each before its children. Marks them.
  std::vector<Forest::Child> visit(Forest::Child root, std::vector<bool> &seen) const;

  /// A branch's first split has the branch's number, so the forest's roots are those of the splits.
  std::vector<Split> splits;
  /// Those that are tested.
  std::vector<int64_t> features;
  /// 2 if some split needs MissingSide::High, else 1.
  int64_t missingSides = 1;
  /// The most splits that a row meets in each tree.
  std::vector<int64_t> depths;
};

} // namespace modelc
