#include "partition/partition.h"

#include "partition/islands.h"
#include "support/error.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_set>

namespace modelc {
namespace {

struct Assignment {
  size_t backend = 0;
  /// Why each earlier back end did not take the node.
  std::vector<std::string> reasons;
  bool isPinned = false;
};

bool checksSizes(const Node &node) {
  return std::ranges::any_of(*bodyOf(node), &Node::as<Requirement>);
}

class Partitioner {
public:
  Partitioner(const Graph &graph, const Backends &backends)
      : graph(graph), backends(backends), assignments(graph.nodes.size()),
        readers(graph.nodes.size()), dependencyCounts(graph.nodes.size()) {
    std::unordered_map<Value, size_t> producers;
    std::optional<size_t> lastCheck;
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const auto follow = [&](size_t earlier) {
        readers[earlier].push_back(i);
        ++dependencyCounts[i];
      };
      for (const Value &value : reads.emplace_back(valuesRead(graph.nodes[i])))
        if (const auto producer = producers.find(value); producer != producers.end())
          follow(producer->second);
      // A node that uses measured sizes must stay after every earlier check, since those sizes were
      // simplified on the assumption that the checks had passed.
      const bool checks = checksSizes(graph.nodes[i]);
      if (lastCheck && (checks || std::ranges::any_of(reads[i], &Value::isToken)))
        follow(*lastCheck);
      if (checks)
        lastCheck = i;
      for (const Value &output : valuesDefined(graph.nodes[i]))
        producers[output] = i;
      offer(i, 0);
    }
  }

  /// Leaves alone the nodes that are pinned already.
  void apply(const Pin &pin) {
    const std::string option = fmt::format("--place {}={}", pin.pattern, pin.backend);
    const auto backend = std::ranges::find(backends, pin.backend, &Backend::name);
    if (backend == backends.end()) {
      std::vector<std::string_view> names;
      for (const auto &available : backends)
        names.push_back(available->name());
      throw usageError("{}: '{}' is not a back end of this target", option, pin.backend)
          .withNote(fmt::format("this target has {}", fmt::join(names, ", ")));
    }
    bool matched = false;
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node &node = graph.nodes[i];
      if (!matchesAny(pin.pattern, node.origins))
        continue;
      matched = true;
      if (assignments[i].isPinned)
        continue;
      if (const auto refusal = (*backend)->refuseNode(node))
        throw usageError("{}: node '{}': {}", option, mainOrigin(node).name, *refusal);
      const size_t position = backend - backends.begin();
      assignments[i] = {position, {}, true};
      if (position > 0)
        assignments[i].reasons = {"placed by " + option};
    }
    if (!matched)
      throw usageError("{} matches no node", option)
          .withNote("'modelc opt' prints those that remain after the passes")
          .withNote("a node inside an If, a Loop or a Scan can only be placed with it");
  }

  std::vector<AssignedRegion> run(Fallback fallback) {
    while (true) {
      if (fallback == Fallback::Allowed)
        moveCheapIslands();
      const std::vector<Members> groups = formGroups();
      std::vector<AssignedRegion> regions = describe(groups);
      bool accepted = true;
      for (size_t r = 0; r < regions.size(); ++r)
        accepted &= review(regions[r], groups[r]);
      if (accepted && fallback == Fallback::Forbidden)
        refuseFallback();
      if (accepted)
        return regions;
    }
  }

private:
  using Members = std::vector<size_t>;

  /// Gives a node to the first back end from `first` on that takes it.
  void offer(size_t node, size_t first) {
    Assignment &assignment = assignments[node];
    for (assignment.backend = first; assignment.backend < backends.size(); ++assignment.backend) {
      const auto refusal = backends[assignment.backend]->refuseNode(graph.nodes[node]);
      if (!refusal)
        return;
      assignment.reasons.push_back(*refusal);
    }
    throw modelError("no back end takes {}", explain(node));
  }

  std::string explain(size_t node) const {
    const Origin &origin = mainOrigin(graph.nodes[node]);
    return printable(fmt::format("node '{}' ({}): {}", origin.name, origin.opType,
                                 fmt::join(assignments[node].reasons, "; ")));
  }

  void moveCheapIslands() {
    std::vector<bool> isOnGpu;
    isOnGpu.reserve(assignments.size());
    for (const Assignment &assignment : assignments)
      isOnGpu.push_back(backends[assignment.backend]->device() == Device::Cuda);
    if (!std::ranges::contains(isOnGpu, true) || !std::ranges::contains(isOnGpu, false))
      return;
    const auto mustStay = [&](size_t node) {
      return assignments[node].isPinned || backends.back()->refuseNode(graph.nodes[node]);
    };
    for (const Members &island : findCheapIslands(graph, isOnGpu)) {
      if (std::ranges::any_of(island, mustStay))
        continue;
      for (const size_t node : island) {
        assignments[node].backend = backends.size() - 1;
        assignments[node].reasons.emplace_back(
            "too little work to be worth copies to the GPU and back");
      }
    }
  }

  void refuseFallback() const {
    std::vector<std::string> nodes;
    for (size_t i = 0; i < assignments.size(); ++i)
      if (const auto &[backend, reasons, isPinned] = assignments[i];
          backend > 0 && backend + 1 == backends.size() && !isPinned)
        nodes.push_back(explain(i));
    if (!nodes.empty())
      throw std::ranges::fold_left(nodes,
                                   modelError("--no-fallback: {} would fall back to {}",
                                              counted(nodes.size(), "node", "nodes"),
                                              backends.back()->name()),
                                   &Error::withNote);
  }

  bool review(const AssignedRegion &assigned, const Members &members) {
    const auto refusal = assigned.backend->refuseRegion(assigned.region);
    if (!refusal)
      return true;
    for (const size_t node : members) {
      if (assignments[node].isPinned)
        throw usageError("node '{}' cannot stay on {}: {}", mainOrigin(graph.nodes[node]).name,
                         assigned.backend->name(), *refusal);
      assignments[node].reasons.push_back(*refusal);
      offer(node, assignments[node].backend + 1);
    }
    return false;
  }

  /// Sorts the nodes topologically, staying with one back end for as long as it has work ready.
  std::vector<Members> formGroups() const {
    std::vector<size_t> waitingFor = dependencyCounts;
    std::vector<std::set<size_t>> ready(backends.size());
    for (size_t i = 0; i < waitingFor.size(); ++i)
      if (waitingFor[i] == 0)
        ready[assignments[i].backend].insert(i);

    std::vector<Members> groups;
    const auto earliest = [](const std::set<size_t> &s) {
      return s.empty() ? SIZE_MAX : *s.begin();
    };
    while (true) {
      std::set<size_t> &queue = *std::ranges::min_element(ready, {}, earliest);
      if (queue.empty())
        return groups;
      Members &group = groups.emplace_back();
      while (!queue.empty()) {
        group.push_back(queue.extract(queue.begin()).value());
        for (const size_t reader : readers[group.back()])
          if (--waitingFor[reader] == 0)
            ready[assignments[reader].backend].insert(reader);
      }
    }
  }

  std::vector<AssignedRegion> describe(const std::vector<Members> &groups) const {
    std::vector<AssignedRegion> regions(groups.size());
    std::unordered_set<Value> exported(graph.outputs.begin(), graph.outputs.end());
    for (size_t r = groups.size(); r-- > 0;) {
      Region &region = regions[r].region;
      std::unordered_set<Value> known;
      std::set<std::string> reasons;
      for (const size_t node : groups[r]) {
        region.nodes.push_back(graph.nodes[node]);
        for (const Value &value : reads[node])
          if (!value.constant() && !value.isToken() && known.insert(value).second)
            region.inputs.push_back(value);
        for (const Value &output : graph.nodes[node].outputs)
          if (known.insert(output).second && exported.contains(output))
            region.outputs.push_back(output);
        reasons.insert(assignments[node].reasons.begin(), assignments[node].reasons.end());
      }
      exported.insert(region.inputs.begin(), region.inputs.end());
      regions[r].backend = backends[assignments[groups[r][0]].backend].get();
      regions[r].reason = fmt::format("{}", fmt::join(reasons, "; "));
    }
    return regions;
  }

  const Graph &graph;
  const Backends &backends;
  std::vector<Assignment> assignments;
  std::vector<Values> reads;
  std::vector<std::vector<size_t>> readers;
  std::vector<size_t> dependencyCounts;
};

} // namespace

std::vector<AssignedRegion> partition(const Graph &graph, const Backends &backends,
                                      const std::vector<Pin> &pins, Fallback fallback) {
  Partitioner partitioner(graph, backends);
  for (const Pin &pin : pins | std::views::reverse)
    partitioner.apply(pin);
  return partitioner.run(fallback);
}

} // namespace modelc
