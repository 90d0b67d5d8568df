#include "onnx/ops/ml/tree_attributes.h"

#include "support/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ranges>

namespace modelc {
namespace {

using Child = Forest::Child;
using Span = std::span<const int64_t>;
/// Says which entry of some lists is meant, as in "tree 3, node 7".
using Namer = std::function<std::string(int64_t)>;

/// Of nodes and members of sets together. It keeps the compiled tables' offsets within 32 bits.
constexpr int64_t mostNodes = 1 << 27;

/// In the order of Forest::Test.
constexpr auto modeNames = std::to_array<std::string_view>(
    {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"});

void checkSize(int64_t nodes) {
  if (nodes > mostNodes)
    throw modelError("more than {} nodes are unsupported, and it has {}", mostNodes, nodes);
}

/// 0 if the attribute is absent.
int64_t entryCount(const OpContext &op, const std::string &name) {
  const auto found = op.source().attributes.find(name);
  if (found == op.source().attributes.end())
    return 0;
  return std::visit(
      [](const auto &list) -> int64_t {
        if constexpr (requires { list.size(); })
          return list.size();
        return 1;
      },
      found->second);
}

/// Each of the lists must be as long as `first`, in itself or as a tensor.
void checkLengths(const OpContext &op, const std::string &first, const Strings &others,
                  const Namer &nameOf) {
  const int64_t wanted = entryCount(op, first);
  const Strings optional{"nodes_hitrates", "nodes_missing_value_tracks_true"};
  for (const std::string &name : others) {
    const int64_t length = entryCount(op, name) + entryCount(op, name + "_as_tensor");
    if (length == wanted || (length == 0 && std::ranges::contains(optional, name)))
      continue;
    const int64_t common = std::min(length, wanted);
    const std::string place =
        common == 0 ? "" : fmt::format("; the shorter ends at {}", nameOf(common - 1));
    throw modelError("the attribute '{}' has {}, but '{}' has {}{}", name,
                     counted(length, "entry", "entries"), first, wanted, place);
  }
}

DType arithmeticOf(const OpContext &op) {
  const auto isDouble = [](const Attribute &attribute) {
    const auto *tensor = std::get_if<Tensor>(&attribute);
    return tensor && tensor->dtype() == DType::Float64 && tensor->size() > 0;
  };
  const bool needsDouble =
      op.input(0).dtype() == DType::Float64 ||
      std::ranges::any_of(op.source().attributes | std::views::values, isDouble);
  return needsDouble ? DType::Float64 : DType::Float32;
}

/// Checks what a branch or a vote refers to beyond the trees.
struct Bounds {
  int64_t features;
  int64_t targets;

  Bounds(const OpContext &op, int64_t targets)
      : features(op.inputOfRankAtLeast(0, 1).shape().back().bounds().max), targets(targets) {
    features = std::min(features, largestExtent);
  }

  int32_t feature(int64_t number, const Namer &nameOf, int64_t entry) const {
    if (number < 0 || number >= features)
      throw modelError("{} tests feature {}, which the input lacks", nameOf(entry), number);
    return static_cast<int32_t>(number);
  }

  int32_t target(int64_t number, const Namer &nameOf, int64_t entry) const {
    if (number < 0 || number >= targets)
      throw modelError("{} votes for number {}, but there are {} targets or classes", nameOf(entry),
                       number, targets);
    return static_cast<int32_t>(number);
  }
};

/// All branches, each after its children. `nameOf` takes a branch's number.
std::vector<Child> bottomUp(const Forest &forest, const Namer &nameOf) {
  enum class State : uint8_t { New, OnPath, Done };
  std::vector states(forest.branches.size(), State::New);
  std::vector<Child> order, path;
  for (Child start = 0; start < std::ssize(states); ++start) {
    if (states[start] == State::New)
      path.push_back(start);
    while (!path.empty()) {
      const Child node = path.back();
      states[node] = State::OnPath;
      const std::array children{forest.branches[node].ifTrue, forest.branches[node].ifFalse};
      const auto next = std::ranges::find_if(children, [&](Child child) {
        return !Forest::isLeaf(child) && states[child] != State::Done;
      });
      if (next == children.end()) {
        states[node] = State::Done;
        order.push_back(node);
        path.pop_back();
      } else if (states[*next] == State::OnPath) {
        throw modelError("{} closes a cycle: it leads back to {}", nameOf(node), nameOf(*next));
      } else {
        path.push_back(*next);
      }
    }
  }
  return order;
}

/// The layout in which one list has all nodes, each known by its tree's id and its own.
class NodeLists {
public:
  NodeLists(OpContext &op, int64_t targetCount)
      : op(op), bounds(op, targetCount), trees(op.list<int64_t>("nodes_treeids")),
        ids(op.list<int64_t>("nodes_nodeids")), nameOf(namer(trees, ids)) {
    checkLengths(op, "nodes_treeids",
                 {"nodes_nodeids", "nodes_modes", "nodes_featureids", "nodes_values",
                  "nodes_truenodeids", "nodes_falsenodeids", "nodes_missing_value_tracks_true",
                  "nodes_hitrates"},
                 nameOf);
    checkSize(std::ssize(trees));
    sortById();
  }

  StatedTrees read(const std::string &prefix) {
    result.dtype = arithmeticOf(op);
    Child branchCount = 0;
    for (const std::string &mode : op.list<std::string>("nodes_modes"))
      children.push_back(mode == "LEAF" ? ~static_cast<Child>(result.leafCount++) : branchCount++);
    result.forest.branches.reserve(branchCount);
    readBranches();
    result.bottomUp = bottomUp(result.forest, [&](int64_t branch) {
      return nameOf(std::ranges::find(children, branch) - children.begin());
    });
    findRoots();
    readVotes(prefix);
    return std::move(result);
  }

private:
  static Namer namer(Span trees, Span ids) {
    return [=](int64_t entry) { return fmt::format("tree {}, node {}", trees[entry], ids[entry]); };
  }

  std::pair<int64_t, int64_t> idOf(int32_t entry) const { return {trees[entry], ids[entry]}; }

  void sortById() {
    const auto id = [&](int32_t entry) { return idOf(entry); };
    byId.resize(trees.size());
    std::ranges::iota(byId, 0);
    if (!std::ranges::is_sorted(byId, {}, id))
      std::ranges::sort(byId, {}, id);
    if (const auto twin = std::ranges::adjacent_find(byId, {}, id); twin != byId.end())
      throw modelError("{} is listed twice", nameOf(*twin));
  }

  std::optional<int32_t> find(int64_t tree, int64_t id) const {
    const auto found = std::ranges::lower_bound(byId, std::pair(tree, id), {},
                                                [&](int32_t entry) { return idOf(entry); });
    return found != byId.end() && idOf(*found) == std::pair(tree, id) ? std::optional(*found)
                                                                      : std::nullopt;
  }

  void readBranches() {
    const std::span<const std::string> modes = op.list<std::string>("nodes_modes");
    const Span features = op.list<int64_t>("nodes_featureids");
    const Span ifTrue = op.list<int64_t>("nodes_truenodeids");
    const Span ifFalse = op.list<int64_t>("nodes_falsenodeids");
    const Span missing = op.list<int64_t>("nodes_missing_value_tracks_true");
    const Reals thresholds = realsOf(op, "nodes_values");
    hasParent.resize(trees.size());
    for (int64_t i = 0; i < std::ssize(trees); ++i) {
      if (Forest::isLeaf(children[i]))
        continue;
      const auto child = [&](int64_t id) {
        const std::optional<int32_t> entry = find(trees[i], id);
        if (!entry)
          throw modelError("{} has the child {}, which does not exist", nameOf(i), id);
        hasParent[*entry] = true;
        return children[*entry];
      };
      const auto mode = std::ranges::find(modeNames, modes[i]);
      if (mode == modeNames.end())
        throw modelError("{} has the unknown mode '{}'", nameOf(i), printable(modes[i]));
      result.forest.branches.push_back({thresholds[i], bounds.feature(features[i], nameOf, i),
                                        child(ifTrue[i]), child(ifFalse[i]),
                                        static_cast<Forest::Test>(mode - modeNames.begin()),
                                        !missing.empty() && missing[i] != 0});
    }
  }

  /// A tree's root is its first node that is no child. Trees keep the order of their roots.
  void findRoots() {
    std::set<int64_t> rooted;
    for (size_t i = 0; i < trees.size(); ++i)
      if (!hasParent[i] && rooted.insert(trees[i]).second)
        result.forest.roots.push_back(children[i]);
  }

  void readVotes(const std::string &prefix) {
    const Span voteTrees = op.list<int64_t>(prefix + "treeids");
    const Span voteNodes = op.list<int64_t>(prefix + "nodeids");
    const Namer nameOfVoter = namer(voteTrees, voteNodes);
    checkLengths(op, prefix + "treeids", {prefix + "nodeids", prefix + "ids", prefix + "weights"},
                 nameOfVoter);
    const Span targets = op.list<int64_t>(prefix + "ids");
    const Reals weights = realsOf(op, prefix + "weights");
    result.votes.reserve(weights.size());
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const std::optional<int32_t> entry = find(voteTrees[i], voteNodes[i]);
      if (!entry)
        throw modelError("{} has a weight, but does not exist", nameOfVoter(i));
      // Old converters gave branches weights too. No row ends there.
      if (Forest::isLeaf(children[*entry]))
        result.votes.push_back(
            {~children[*entry], bounds.target(targets[i], nameOfVoter, i), weights[i]});
    }
  }

  OpContext &op;
  Bounds bounds;
  Span trees, ids;
  Namer nameOf;
  std::vector<int32_t> byId;
  /// What each entry of the lists has become.
  std::vector<Child> children;
  std::vector<bool> hasParent;
  StatedTrees result;
};

/// The layout in which branches and leaves have lists of their own, and are known by position.
class BranchLists {
public:
  BranchLists(OpContext &op, int64_t targetCount)
      : op(op), bounds(op, targetCount), roots(op.list<int64_t>("tree_roots")),
        count(entryCount(op, "nodes_featureids")) {
    for (const std::string side : {"true", "false"})
      sides.push_back({op.list<int64_t>("nodes_" + side + "nodeids"),
                       op.list<int64_t>("nodes_" + side + "leafs")});
  }

  StatedTrees read() {
    const Namer nameOf = [&](int64_t node) { return nameOfNode(node); };
    const Namer nameOfLeaf = [](int64_t leaf) { return fmt::format("leaf {}", leaf); };
    checkLengths(op, "nodes_featureids",
                 {"nodes_modes", "nodes_splits", "nodes_truenodeids", "nodes_trueleafs",
                  "nodes_falsenodeids", "nodes_falseleafs", "nodes_missing_value_tracks_true",
                  "nodes_hitrates"},
                 nameOf);
    checkLengths(op, "leaf_targetids", {"leaf_weights"}, nameOfLeaf);
    StatedTrees result{.leafCount = entryCount(op, "leaf_targetids"), .dtype = arithmeticOf(op)};
    checkSize(count + result.leafCount + entryCount(op, "membership_values"));

    for (const auto [tree, root] : std::views::enumerate(roots)) {
      if (root < 0 || root >= count)
        throw modelError("tree {} has the root node {}, which does not exist", tree, root);
      result.forest.roots.push_back(static_cast<Child>(root));
    }
    readBranches(result, nameOf);
    result.bottomUp = bottomUp(result.forest, nameOf);
    const Reals weights = realsOf(op, "leaf_weights");
    for (const auto [leaf, target] : std::views::enumerate(op.list<int64_t>("leaf_targetids")))
      result.votes.push_back(
          {static_cast<int32_t>(leaf), bounds.target(target, nameOfLeaf, leaf), weights[leaf]});
    return result;
  }

private:
  struct Side {
    Span children;
    Span areLeaves;
  };

  /// With the first tree that reaches it. The lists may still be malformed.
  std::string nameOfNode(int64_t node) const {
    std::set<int64_t> seen;
    for (const auto [tree, root] : std::views::enumerate(roots)) {
      for (Ints pending{root}; !pending.empty();) {
        const int64_t at = pending.back();
        pending.pop_back();
        if (at == node)
          return fmt::format("tree {}, node {}", tree, node);
        if (at < 0 || !seen.insert(at).second)
          continue;
        for (const auto &[children, areLeaves] : sides)
          if (at < std::ssize(children) && at < std::ssize(areLeaves) && !areLeaves[at])
            pending.push_back(children[at]);
      }
    }
    return fmt::format("node {}", node);
  }

  void readBranches(StatedTrees &result, const Namer &nameOf) const {
    const Span features = op.list<int64_t>("nodes_featureids");
    const Span missing = op.list<int64_t>("nodes_missing_value_tracks_true");
    const Reals modes = realsOf(op, "nodes_modes"), thresholds = realsOf(op, "nodes_splits");
    const Reals members = realsOf(op, "membership_values");
    auto nextMember = members.begin();
    for (int64_t i = 0; i < count; ++i) {
      const auto child = [&](const Side &side) {
        const int64_t number = side.children[i];
        if (number < 0 || number >= (side.areLeaves[i] ? result.leafCount : count))
          throw modelError("{} has as a child the {} {}, which does not exist", nameOf(i),
                           side.areLeaves[i] ? "leaf" : "node", number);
        return static_cast<Child>(side.areLeaves[i] ? ~number : number);
      };
      if (!(modes[i] >= 0 && modes[i] <= std::to_underlying(Forest::Test::Member)))
        throw modelError("{} has the unknown mode {}", nameOf(i), modes[i]);
      Forest::Branch &branch = result.forest.branches.emplace_back(
          thresholds[i], bounds.feature(features[i], nameOf, i), child(sides[0]), child(sides[1]),
          static_cast<Forest::Test>(modes[i]), !missing.empty() && missing[i] != 0);
      if (branch.test != Forest::Test::Member)
        continue;
      if (nextMember == members.end())
        throw modelError("{} tests for a set, but 'membership_values' has no more", nameOf(i));
      const auto end =
          std::find_if(nextMember, members.end(), [](double x) { return std::isnan(x); });
      branch.threshold = static_cast<double>(result.forest.sets.size());
      std::ranges::sort(result.forest.sets.emplace_back(nextMember, end));
      nextMember = end == members.end() ? end : end + 1;
    }
    op.require(nextMember == members.end(),
               "'membership_values' has more sets than the {} that are tested",
               result.forest.sets.size());
  }

  OpContext &op;
  Bounds bounds;
  Span roots;
  int64_t count;
  std::vector<Side> sides;
};

} // namespace

StatedTrees readNodeLists(OpContext &op, const std::string &prefix, int64_t targetCount) {
  return NodeLists(op, targetCount).read(prefix);
}

StatedTrees readBranchLists(OpContext &op, int64_t targetCount) {
  return BranchLists(op, targetCount).read();
}

Reals realsOf(const OpContext &op, const std::string &name) {
  Reals reals;
  for (const std::string &spelling : {name, name + "_as_tensor"}) {
    const auto found = op.source().attributes.find(spelling);
    if (found == op.source().attributes.end() || entryCount(op, spelling) == 0)
      continue;
    if (!reals.empty())
      throw modelError("it has both '{}' and '{}'", name, spelling);
    const auto *tensor = std::get_if<Tensor>(&found->second);
    if (!tensor)
      reals = std::get<Reals>(found->second);
    else if (tensor->holdsStrings())
      throw modelError("the attribute '{}' must hold numbers, not strings", spelling);
    for (int64_t i = 0; tensor && i < tensor->size(); ++i)
      reals.push_back(tensor->realAt(i));
  }
  return reals;
}

} // namespace modelc
