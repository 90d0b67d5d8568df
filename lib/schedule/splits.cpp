#include "schedule/splits.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <unordered_map>

namespace modelc {
namespace {

using Child = Forest::Child;
using enum Forest::Test;

/// Bounds the work on a chain that is entered at many places.
constexpr size_t longestChain = 1024;

/// As keyOf() computes it. Both zeros have the key 0, and neighbouring numbers neighbouring keys.
int64_t keyOf(double number, DType type) {
  const int64_t magnitude = type == DType::Float32
                                ? std::bit_cast<int32_t>(static_cast<float>(std::abs(number)))
                                : std::bit_cast<int64_t>(std::abs(number));
  return number < 0 ? -magnitude : magnitude;
}

/// A test as ranges of keys, which lead to its two children in turn.
struct Ranges {
  /// The last key of each range but the last.
  std::vector<int64_t> ends;
  /// That of the first range first.
  std::array<Child, 2> children;
  MissingSide missing = MissingSide::Low;
};

class Splitter {
public:
  Splitter(const Forest &forest, SplitForest &result) : forest(forest), result(result) {}

  /// Returns the two nodes that the branch's splits lead to.
  std::array<Child, 2> split(Child number) {
    const Forest::Branch &branch = forest.branches[number];
    Ranges ranges =
        branch.test < Equal && !std::isnan(branch.threshold) ? ofComparison(branch) : ofSet(branch);
    if (ranges.ends.empty())
      ranges = {{0}, {ranges.children[0], ranges.children[0]}};
    const auto [entry, isNew] = positions.try_emplace(branch.feature, result.features.size());
    if (isNew)
      result.features.push_back(branch.feature);
    if (ranges.missing == MissingSide::High)
      result.missingSides = 2;
    const Split first = search(ranges, 0, ranges.ends.size(), entry->second);
    result.splits[number] = first;
    return ranges.children;
  }

private:
  Ranges ofComparison(const Forest::Branch &branch) const {
    const bool passesLow = branch.test == LessEqual || branch.test == Less;
    const bool isThresholdLow = branch.test == LessEqual || branch.test == Greater;
    return {{keyOf(branch.threshold, forest.dtype()) - (isThresholdLow ? 0 : 1)},
            passesLow ? std::array{branch.ifTrue, branch.ifFalse}
                      : std::array{branch.ifFalse, branch.ifTrue},
            branch.passesMissing == passesLow ? MissingSide::Low : MissingSide::High};
  }

  /// A comparison with NaN is a test for the empty set.
  Ranges ofSet(Forest::Branch branch) const {
    std::vector<double> members =
        branch.test == Member ? forest.setOf(branch) : std::vector{branch.threshold};
    // Before opset 5, LightGBM's sets of categories are written as chains of tests for equality.
    while (branch.test == Equal && !Forest::isLeaf(branch.ifFalse) &&
           members.size() < longestChain) {
      const Forest::Branch &next = forest.branches[branch.ifFalse];
      if (next.test != Equal || next.feature != branch.feature || next.ifTrue != branch.ifTrue)
        break;
      members.push_back(next.threshold);
      branch.passesMissing |= next.passesMissing;
      branch.ifFalse = next.ifFalse;
    }
    std::erase_if(members, [](double member) { return std::isnan(member); });
    std::ranges::sort(members);

    Ranges ranges{.children = {branch.ifFalse, branch.ifTrue}};
    if (branch.test == NotEqual || branch.passesMissing)
      std::ranges::reverse(ranges.children);
    if (branch.test != NotEqual && branch.passesMissing)
      ranges.ends.push_back(lowestValue(keyTypeFor(forest.dtype())).integer());
    for (const double member : members)
      if (const int64_t key = keyOf(member, forest.dtype());
          ranges.ends.empty() || ranges.ends.back() < key)
        ranges.ends.insert(ranges.ends.end(), {key - 1, key});
    return ranges;
  }

  /// The first step of a binary search among the ranges from `first` to `last`.
  Split search(const Ranges &ranges, size_t first, size_t last, int32_t feature) {
    const auto childFor = [&](size_t from, size_t to) {
      if (from == to)
        return ranges.children[from % 2];
      const Split inner = search(ranges, from, to, feature);
      result.splits.push_back(inner);
      return static_cast<Child>(result.splits.size() - 1);
    };
    const size_t middle = (first + last) / 2;
    return {ranges.ends[middle],
            {childFor(first, middle), childFor(middle + 1, last)},
            feature,
            ranges.missing};
  }

  const Forest &forest;
  SplitForest &result;
  std::unordered_map<int32_t, int32_t> positions;
};

} // namespace

DType keyTypeFor(DType real) { return real == DType::Float32 ? DType::Int32 : DType::Int64; }

Expr keyOf(const Expr &feature, MissingSide missing) {
  const DType type = keyTypeFor(feature.dtype());
  const Expr bits = bitcast(type, feature), highest = constant(type, highestValue(type));
  const Expr magnitude = bits & highest;
  return select(isNaN(feature),
                missing == MissingSide::High ? highest : constant(type, lowestValue(type)),
                select(bits < 0, 0 - magnitude, magnitude));
}

SplitForest::SplitForest(const Forest &forest) : splits(forest.branches.size()) {
  Splitter splitter(forest, *this);
  std::vector<bool> seen(splits.size());
  for (std::vector<Child> pending = forest.roots; !pending.empty();) {
    const Child node = pending.back();
    pending.pop_back();
    if (Forest::isLeaf(node) || seen[node])
      continue;
    seen[node] = true;
    std::ranges::copy(splitter.split(node), std::back_inserter(pending));
  }

  seen.assign(splits.size(), false);
  std::vector<int32_t> heights(splits.size());
  const auto heightOf = [&](Child node) { return Forest::isLeaf(node) ? 0 : heights[node]; };
  for (const Child root : forest.roots) {
    for (const Child node : visit(root, seen) | std::views::reverse) {
      const auto &[low, high] = splits[node].children;
      heights[node] = 1 + std::max(heightOf(low), heightOf(high));
    }
    depths.push_back(heightOf(root));
  }
}

/// In reverse postorder.
std::vector<Child> SplitForest::visit(Child root, std::vector<bool> &seen) const {
  struct Step {
    Child node;
    size_t childrenLeft = 2;
  };
  std::vector<Child> order;
  std::vector<Step> path;
  const auto enter = [&](Child node) {
    if (Forest::isLeaf(node) || seen[node])
      return;
    seen[node] = true;
    path.push_back({node});
  };
  for (enter(root); !path.empty();) {
    if (Step &step = path.back(); step.childrenLeft > 0) {
      enter(splits[step.node].children[--step.childrenLeft]);
    } else {
      order.push_back(step.node);
      path.pop_back();
    }
  }
  std::ranges::reverse(order);
  return order;
}

} // namespace modelc
