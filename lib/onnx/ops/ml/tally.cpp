#include "onnx/ops/ml/tally.h"

#include "ir/expr/tables.h"
#include "onnx/ops/ml/attributes.h"
#include "support/text.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// A block of rows keeps a total for each.
constexpr int64_t mostTargets = 1 << 16;
/// Each leaf takes as many weights as the widest.
constexpr int64_t mostWeights = 1 << 29;

/// The targets from `begin` up to `end`.
struct Range {
  int32_t begin = 0;
  int32_t end = 0;
};

/// The votes of each leaf in turn. They must be sorted.
auto byLeaf(const std::vector<Vote> &votes) {
  return votes |
         std::views::chunk_by([](const Vote &a, const Vote &b) { return a.leaf == b.leaf; });
}

/// 1 for each target that surely gets a vote, because all leaves of some tree give it one.
Ints surelyVoted(const StatedTrees &trees, int64_t targetCount) {
  std::vector<Range> ofLeaves(trees.leafCount), ofBranches(trees.forest.branches.size());
  for (const auto votes : byLeaf(trees.votes)) {
    Range &range = ofLeaves[votes.front().leaf] = {votes.front().target, votes.front().target};
    for (const Vote &vote : votes)
      range.end += vote.target == range.end ? 1 : 0;
  }
  const auto rangeOf = [&](Forest::Child node) {
    return Forest::isLeaf(node) ? ofLeaves[~node] : ofBranches[node];
  };
  for (const Forest::Child node : trees.bottomUp) {
    const Range a = rangeOf(trees.forest.branches[node].ifTrue);
    const Range b = rangeOf(trees.forest.branches[node].ifFalse);
    ofBranches[node] = {std::max(a.begin, b.begin), std::min(a.end, b.end)};
  }
  Ints flags(targetCount);
  for (const Forest::Child root : trees.forest.roots)
    for (int32_t target = rangeOf(root).begin; target < rangeOf(root).end; ++target)
      flags[target] = 1;
  return flags;
}

std::vector<Vote> withCounters(const std::vector<Vote> &votes) {
  std::vector<Vote> doubled;
  for (const auto &[leaf, target, weight] : votes)
    doubled.insert(doubled.end(), {{leaf, 2 * target, weight}, {leaf, (2 * target) + 1, 1}});
  return doubled;
}

/// Gives the forest its weights and first targets.
void setLeaves(StatedTrees &trees, const std::string &name) {
  Forest &forest = trees.forest;
  const auto rangeOf = [](const auto &votes) {
    const auto [first, last] = std::ranges::minmax(votes | std::views::transform(&Vote::target));
    return Range{first, last + 1};
  };
  int64_t width = 1;
  for (const auto votes : byLeaf(trees.votes))
    width = std::max<int64_t>(width, rangeOf(votes).end - rangeOf(votes).begin);
  if (trees.leafCount * width > mostWeights)
    throw modelError(
        "more than {} weights are unsupported, and it has {} leaves that span {} targets",
        mostWeights, trees.leafCount, width);

  const DType type = trees.dtype;
  const Scalar identity = identityOf(forest.combiner, type).value().scalar();
  Tensor weights(type, {trees.leafCount, width});
  for (int64_t i = 0; i < weights.size(); ++i)
    weights.set(i, identity);
  forest.firstTargets.resize(trees.leafCount);
  for (const auto votes : byLeaf(trees.votes)) {
    const int32_t first = std::min<int32_t>(rangeOf(votes).begin, forest.targetCount - width);
    forest.firstTargets[votes.front().leaf] = first;
    for (const auto &[leaf, target, weight] : votes) {
      const int64_t position = (leaf * width) + target - first;
      const Scalar given = Scalar::ofReal(weight);
      Scalar total = weights.at(position);
      applyOp(forest.combiner, type, type, {&total, 1}, {&given, 1}, {&total, 1});
      weights.set(position, total);
    }
  }
  forest.weights = {name + ".weights", weights};
}

} // namespace

Tally::Tally(OpContext &op, StatedTrees trees, Op combiner, bool tracksVoters)
    : combiner(combiner) {
  Forest &forest = trees.forest;
  op.require(!forest.roots.empty(), "it has no trees");
  const Value x = featureRows(op);
  if (!forest.branches.empty()) {
    const int32_t last = std::ranges::max(forest.branches, {}, &Forest::Branch::feature).feature;
    op.require(last < x.shape()[1], "the trees test feature {}, but '{}' has only {}", last,
               printable(op.input(0).name()), x.shape()[1]);
  }
  std::ranges::stable_sort(trees.votes, {},
                           [](const Vote &v) { return std::pair(v.leaf, v.target); });
  for (const Vote &vote : trees.votes)
    targetCount = std::max<int64_t>(targetCount, vote.target + 1);
  if (targetCount > mostTargets)
    throw modelError("more than {} targets are unsupported, and it has {}", mostTargets,
                     targetCount);

  if (tracksVoters) {
    const Ints flags = surelyVoted(trees, targetCount);
    countsVoters =
        std::ranges::any_of(trees.votes, [&](const Vote &v) { return !flags[v.target]; });
    if (std::ranges::contains(flags, 0))
      areVoted = integerTable(op.source().name + ".voted", DType::Bool, flags);
  }
  if (countsVoters)
    trees.votes = withCounters(trees.votes);
  forest.combiner = combiner;
  forest.targetCount = countsVoters ? 2 * targetCount : targetCount;
  setLeaves(trees, op.source().name);
  totals = op.treeEnsemble(x, std::make_shared<const Forest>(std::move(forest)));
}

Expr Tally::hasVote(const Expr &row, const Expr &target) const {
  if (countsVoters) {
    const Expr count = totals({row, 2 * target + 1});
    return guarded(target < targetCount, combiner == Op::Add ? count > 0 : equal(count, 1), false);
  }
  return guarded(target < targetCount, areVoted.defined() ? areVoted({target}) : true, false);
}

Expr Tally::total(const Expr &row, const Expr &target) const {
  const Expr combined =
      guarded(target < targetCount, totals({row, countsVoters ? 2 * target : target}), 0);
  return combiner == Op::Add ? combined : select(hasVote(row, target), combined, 0);
}

} // namespace modelc
