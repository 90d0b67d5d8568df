#include "schedule/tree_tables.h"

#include "ir/graph/primitives.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

using Child = Forest::Child;

/// Where a node's words are, from its own position. Those of its sibling lie between them.
constexpr int64_t thresholdWord = 0, slotWord = 2, nextWord = 4;
constexpr int64_t wordsPerPair = 6;

Expr asIndex(const Expr &word) { return cast(DType::Index, word); }

/// The one target of each tree, if none has more.
std::optional<std::vector<int64_t>> targetsOfTrees(const Forest &forest,
                                                   const SplitForest &splits) {
  if (forest.width() > 1)
    return std::nullopt;
  std::vector<int64_t> targets;
  std::vector<bool> seen(splits.splits.size());
  std::vector<int32_t> targetsOfSplits(splits.splits.size());
  const auto targetOf = [&](Child node) {
    return Forest::isLeaf(node) ? forest.firstTargets[~node] : targetsOfSplits[node];
  };
  for (const Child root : forest.roots) {
    for (const Child node : splits.visit(root, seen) | std::views::reverse) {
      const auto &[low, high] = splits.splits[node].children;
      if (targetOf(low) != targetOf(high))
        return std::nullopt;
      targetsOfSplits[node] = targetOf(low);
    }
    targets.push_back(targetOf(root));
  }
  return targets;
}

} // namespace

KeySlots::KeySlots(const SplitForest &splits, int64_t stride, const std::string &name)
    : featureCount(std::ssize(splits.features)), sides(splits.missingSides), stride(stride),
      features(integerTable(name + ".features", DType::UInt32, splits.features)) {}

Expr KeySlots::featureAt(const Expr &position) const { return asIndex(features.at(position)); }

std::span<const MissingSide> KeySlots::missingSides() const {
  static constexpr std::array both{MissingSide::Low, MissingSide::High};
  return std::span(both).first(sides);
}

Expr unsignedKey(const Expr &key) {
  const DType type = key.dtype();
  return bitcast(type == DType::Int32 ? DType::UInt32 : DType::UInt64,
                 key ^ constant(type, lowestValue(type)));
}

Votes::Votes(const Forest &forest, const SplitForest &splits, const std::string &name)
    : forest(&forest) {
  std::optional<std::vector<int64_t>> targets = targetsOfTrees(forest, splits);
  areInline = targets.has_value();
  if (!areInline)
    targets.emplace(forest.firstTargets.begin(), forest.firstTargets.end());
  if (std::ranges::max(*targets) > 0)
    firstTargets = integerTable(name + ".targets", DType::UInt32, *targets);
}

DType Votes::wordType() const {
  return forest->dtype() == DType::Float32 ? DType::UInt32 : DType::UInt64;
}

int64_t Votes::payloadOf(Child leaf) const {
  if (!areInline)
    return ~leaf;
  const std::span<const std::byte> weights = forest->weights.constant()->bytes();
  return readScalar(wordType(), &weights[~leaf * byteSize(wordType())]).integer();
}

Expr Votes::firstTarget(const Expr &tree, const Expr &payload) const {
  return firstTargets.defined() ? asIndex(firstTargets.at(areInline ? tree : asIndex(payload))) : 0;
}

Expr Votes::weight(const Expr &payload, const Expr &position) const {
  return areInline ? bitcast(forest->dtype(), payload)
                   : forest->weights.at(asIndex(payload) * width() + position);
}

Expr Votes::identity() const { return identityOf(forest->combiner, forest->dtype()).value(); }

Expr Votes::combine(const Expr &total, const Expr &weight) const {
  return binary(forest->combiner, total, weight);
}

WalkTable::WalkTable(const Forest &forest, const SplitForest &splits, const KeySlots &slots,
                     const Votes &votes, const std::string &name)
    : deepest(std::ranges::max(splits.depths)),
      depths(integerTable(name + ".depths", DType::UInt32, splits.depths)) {
  // A tree starts with a pair that holds its root twice.
  std::vector<std::array<Child, 2>> pairs;
  std::vector<int64_t> starts, childrenAt(splits.splits.size());
  std::vector<bool> seen(splits.splits.size());
  const auto end = [&] { return std::ssize(pairs) * wordsPerPair; };
  for (const Child root : forest.roots) {
    starts.push_back(end());
    pairs.push_back({root, root});
    for (const Child node : splits.visit(root, seen)) {
      childrenAt[node] = end();
      pairs.push_back(splits.splits[node].children);
    }
  }
  starts.push_back(end());

  Tensor table(votes.wordType(), {end()});
  const uint64_t signBit = uint64_t{1} << (bitWidth(table.dtype()) - 1);
  for (int64_t i = 0; i < 2 * std::ssize(pairs); ++i) {
    const Child node = pairs[i / 2][i % 2];
    const int64_t own = (i / 2 * wordsPerPair) + (i % 2);
    const auto set = [&](int64_t word, uint64_t value) {
      table.set(own + word, Scalar::ofInteger(static_cast<int64_t>(value)));
    };
    if (Forest::isLeaf(node)) {
      set(thresholdWord, votes.payloadOf(node));
      set(nextWord, own);
    } else {
      set(thresholdWord, splits.splits[node].threshold + signBit);
      set(slotWord, slots.offsetOf(splits.splits[node]));
      set(nextWord, childrenAt[node]);
    }
  }
  words = {name + ".nodes", table};
  roots = integerTable(name + ".roots", votes.wordType(), starts);
}

Expr WalkTable::depth(const Expr &tree) const { return asIndex(depths.at(tree)); }

Expr WalkTable::step(const Expr &node, const std::function<Expr(const Expr &)> &keyAt) const {
  const Expr isAbove = words.at(asIndex(node) + thresholdWord) < keyAt(asIndex(slot(node)));
  return words.at(asIndex(node) + nextWord) + cast(node.dtype(), isAbove);
}

Expr WalkTable::slot(const Expr &node) const { return words.at(asIndex(node) + slotWord); }

Expr WalkTable::payload(const Expr &leaf) const { return words.at(asIndex(leaf) + thresholdWord); }

} // namespace modelc
