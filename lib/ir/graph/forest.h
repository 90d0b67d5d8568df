// Decision trees and the votes of their leaves, as a model states them.
#pragma once

#include "ir/expr/value.h"

namespace modelc {

/// Has at least one tree and no cycle. Several branches may share a child.
struct Forest {
  /// A branch's number, or the complement of a leaf's.
  using Child = int32_t;
  static bool isLeaf(Child child) { return child < 0; }

  /// In the order of ONNX's numbers for them.
  enum class Test : uint8_t { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual, Member };

  struct Branch {
    /// For a Member test, the position in `sets`.
    double threshold = 0;
    int32_t feature = 0;
    Child ifTrue = 0;
    Child ifFalse = 0;
    Test test = Test::LessEqual;
    /// Whether NaN passes. Otherwise it is compared like any number.
    bool passesMissing = false;
  };

  std::vector<Child> roots;
  std::vector<Branch> branches;
  /// Each is sorted, and has no NaN.
  std::vector<std::vector<double>> sets;

  /// Add, Min or Max.
  Op combiner = Op::Add;
  int64_t targetCount = 1;
  /// A constant [leaf, width], of the type that thresholds and features have. A leaf votes for
  /// that many neighbouring targets, and gives the combiner's identity to those it does not mean.
  Value weights;
  /// The first of each leaf's targets.
  std::vector<int32_t> firstTargets;

  DType dtype() const { return weights.dtype(); }
  int64_t width() const { return weights.constant()->extents()[1]; }
  size_t bytes() const {
    return std::span(branches).size_bytes() + weights.constant()->bytes().size();
  }
  const std::vector<double> &setOf(const Branch &branch) const {
    return sets[static_cast<size_t>(branch.threshold)];
  }
};

} // namespace modelc
