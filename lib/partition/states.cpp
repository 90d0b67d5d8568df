#include "partition/states.h"

#include "fusion/fuse.h"
#include "support/error.h"
#include "support/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc {
namespace {

/// What a region must leave dense: all that it shares with others, apart from the states' outputs.
std::unordered_set<Value> pinnedIn(const Region &region, const std::vector<Node> &primitives,
                                   const std::vector<AssignedRegion> &regions,
                                   const std::vector<PlannedState> &states) {
  Values outputs = region.outputs;
  std::erase_if(outputs, [&](const Value &output) {
    return std::ranges::contains(states, output, &PlannedState::output);
  });
  std::unordered_set<Value> pinned = pinnedValues({.outputs = outputs, .primitives = primitives});
  for (const AssignedRegion &other : regions)
    if (&other.region != &region)
      pinned.insert(other.region.inputs.begin(), other.region.inputs.end());
  return pinned;
}

/// A value can lie in only one state's storage, and must not be another state's output as well.
bool overlapsOthers(const InPlaceState &found, const std::vector<PlannedState> &states) {
  return std::ranges::any_of(states, [&](const PlannedState &other) {
    return other.output != found.versions.back() &&
           std::ranges::contains(found.versions, other.output);
  });
}

void handOver(const InPlaceState &state, Region &region) {
  std::ranges::replace(region.inputs, state.versions.front(), state.storage);
  std::erase(region.outputs, state.versions.back());
  region.outputs = concat(std::move(region.outputs), state.written());
  region.states.push_back(state);
}

const Node &definerOf(const Value &value, const Region &region) {
  return *std::ranges::find_if(
      region.nodes, [&](const Node &node) { return std::ranges::contains(node.outputs, value); });
}

/// A state that runs only read gets its extents from set_state, and a measured one from a run.
void checkExtentsAreKnown(const PlannedState &state) {
  const bool isReadOnly = state.isAppendOnly && !state.growingAxis;
  for (size_t axis = 0; axis < state.input.rank() && !isReadOnly; ++axis)
    if (const Expr &extent = state.input.shape()[axis];
        axis != state.growingAxis && state.initialShape[axis].is(0) && !extent.isConstant() &&
        !state.output.shape()[axis].isMeasured())
      throw usageError("--state {}={}: axis {} does not grow, and nothing says how long it is",
                       printable(state.input.name()), printable(state.output.name()), axis)
          .withNote(fmt::format("give its length with --dim {}=N", printable(toString(extent))));
}

} // namespace

std::vector<PlannedState> planStates(const Graph &graph, std::vector<AssignedRegion> &regions,
                                     std::vector<Remark> &remarks) {
  std::vector<PlannedState> states;
  states.reserve(graph.states.size());
  for (const auto &[input, output, initialShape, growingAxis, hasPlaceholder] : graph.states)
    states.push_back(
        {graph.inputs[input], graph.outputs[output], initialShape, growingAxis, hasPlaceholder});

  for (auto &[region, backend, reason] : regions) {
    std::optional<InPlaceFinder> finder;
    for (PlannedState &state : states) {
      if (!std::ranges::contains(region.outputs, state.output))
        continue;
      if (!finder) {
        const std::vector<Node> primitives = inlineComposites(region.nodes);
        finder.emplace(primitives, pinnedIn(region, primitives, regions, states));
      }
      auto found = finder->find(state.input, state.output, state.growingAxis);
      state.isAppendOnly = finder->onlyAppends(state.input, state.output, state.growingAxis);
      if (found && !backend->updatesInPlace())
        found = std::unexpected(fmt::format("{} cannot update it in place", backend->name()));
      if (found && overlapsOthers(*found, states))
        found = std::unexpected("another state is made of the same tensor");
      if (found)
        handOver(state.inPlace.emplace(*found), region);
      else if (state.growingAxis)
        remarks.push_back({mainOrigin(definerOf(state.output, region)),
                           "copies a state in each run: " + found.error()});
    }
  }
  std::ranges::for_each(states, checkExtentsAreKnown);
  return states;
}

} // namespace modelc
