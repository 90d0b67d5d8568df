#include "cpu/trees/sweep.h"

#include <algorithm>
#include <ranges>

namespace modelc::cpu {
namespace {

using Child = Forest::Child;

/// The root has the place 0, and each split gives its children the next two.
constexpr size_t mostSplits = 127;

/// All of a tree's splits, even those that it shares with another. Leaves `seen` as it was.
std::vector<Child> splitsOf(Child root, const SplitForest &splits, std::vector<bool> &seen) {
  std::vector<Child> order = splits.visit(root, seen);
  for (const Child node : order)
    seen[node] = false;
  return order;
}

} // namespace

std::optional<int64_t> SweepTable::countSplits(const Forest &forest, const SplitForest &splits) {
  int64_t visits = 0;
  std::vector<bool> seen(splits.splits.size());
  for (const Child root : forest.roots) {
    const std::vector<Child> order = splitsOf(root, splits, seen);
    if (order.size() > mostSplits)
      return std::nullopt;
    // A split is visited once for each place that it has.
    visits += Forest::isLeaf(root) ? 0 : 1;
    for (const Child node : order)
      visits += std::ranges::count_if(splits.splits[node].children, std::not_fn(Forest::isLeaf));
  }
  return visits;
}

SweepTable::SweepTable(const Forest &forest, const SplitForest &splits, const KeySlots &slots,
                       const Votes &votes, const std::string &name) {
  std::vector<int64_t> testList, moveList, payloadList, visitStarts{0}, payloadStarts;
  std::vector<bool> seen(splits.splits.size());
  std::vector<uint8_t> childrenAt(splits.splits.size());
  for (const Child root : forest.roots) {
    std::vector<Child> nodes{root};
    for (const Child node : splitsOf(root, splits, seen)) {
      childrenAt[node] = nodes.size();
      std::ranges::copy(splits.splits[node].children, std::back_inserter(nodes));
    }
    payloadStarts.push_back(std::ssize(payloadList));
    for (const auto [place, node] : std::views::enumerate(nodes)) {
      payloadList.push_back(Forest::isLeaf(node) ? votes.payloadOf(node) : 0);
      if (Forest::isLeaf(node))
        continue;
      const Split &split = splits.splits[node];
      testList.insert(testList.end(), {slots.offsetOf(split), split.threshold});
      moveList.insert(moveList.end(), {place, childrenAt[node]});
    }
    visitStarts.push_back(std::ssize(testList) / 2);
  }
  tests = integerTable(name + ".tests", keyTypeFor(forest.dtype()), testList);
  moves = integerTable(name + ".moves", DType::UInt8, moveList);
  payloads = integerTable(name + ".payloads", votes.wordType(), payloadList);
  firstVisits = integerTable(name + ".first_visits", DType::Int64, visitStarts);
  firstPayloads = integerTable(name + ".first_payloads", DType::Int64, payloadStarts);
}

void SweepTable::sweep(KernelBuilder &b, const Expr &tree, const Value &keys,
                       const Value &places) const {
  const auto index = [](const Expr &word) { return cast(DType::Index, word); };
  const Expr first = b.let("first", index(firstVisits.at(tree)));
  const Expr place = b.declare("place", splat(cast(DType::UInt8, 0), rows));
  b.loop("visit", b.let("visits", index(firstVisits.at(tree + 1)) - first), [&](const Expr &visit) {
    const Expr at = (first + visit) * 2;
    const Expr isAbove = splat(tests.at(at + 1), rows) < keys.at(index(tests.at(at)), rows);
    const Expr child = splat(moves.at(at + 1), rows) + cast(DType::UInt8, isAbove);
    b.assign({place}, {select(equal(place, splat(moves.at(at), rows)), child, place)});
  });
  b.write({{places, 0, place}});
}

Expr SweepTable::payload(const Expr &tree, const Expr &place) const {
  return payloads.at(cast(DType::Index, firstPayloads.at(tree)) + cast(DType::Index, place));
}

} // namespace modelc::cpu
