#include "partition/assemble.h"

#include "ir/expr/rewrite.h"
#include "partition/states.h"

#include <algorithm>
#include <unordered_set>

namespace modelc {

Plan assemblePlan(const Graph &graph, std::vector<AssignedRegion> regions) {
  Plan plan{.name = graph.name,
            .symbols = graph.symbols(),
            .requirements = graph.requirements,
            .meanings = graph.meanings,
            .info = graph.info,
            .remarks = graph.remarks,
            .statistics = {graph.sourceNodeCount, graph.nodes.size()}};
  plan.states = planStates(graph, regions, plan.remarks);
  std::unordered_map<Value, Device> homes;
  std::unordered_set<Buffer, Buffer::Hash> copied;

  for (const auto &[region, backend, reason] : regions) {
    const size_t id = plan.partitions.size();
    const Device device = backend->device();
    for (const Value &input : region.inputs) {
      const Device home = homes.try_emplace(input, device).first->second;
      if (home != device && copied.insert({input, device}).second)
        plan.steps.push_back({CopyStep{{input, home}, {input, device}}, id});
    }
    for (const Value &output : region.outputs)
      homes[output] = device;

    auto [steps, layouts, remarks, bytesSaved] = backend->compile(region);
    forEachStep(steps, [&](Step &step) { step.partition = id; });
    std::ranges::move(steps, std::back_inserter(plan.steps));
    plan.layouts.merge(std::move(layouts));
    plan.remarks = concat(std::move(plan.remarks), remarks);
    plan.statistics.bytesSavedByFusion = plan.statistics.bytesSavedByFusion + bytesSaved;

    Partition partition{
        .backend = std::string(backend->name()), .device = device, .reason = reason};
    Origins all;
    for (const Node &node : region.nodes)
      all.insert(all.end(), node.origins.begin(), node.origins.end());
    std::ranges::sort(all, {}, &Origin::position); // Or merging would take quadratic time.
    mergeOrigins(partition.nodes, all);
    plan.partitions.push_back(std::move(partition));
  }

  const auto deliver = [&](const Buffer &wanted) {
    const Buffer computed{wanted.value, homes.at(wanted.value)};
    if (wanted != computed && copied.insert(wanted).second)
      plan.steps.push_back({CopyStep{computed, wanted}, plan.partitions.size()});
    return wanted;
  };
  for (const Value &input : graph.inputs)
    if (!std::ranges::contains(plan.states, input, &PlannedState::input))
      plan.inputs.push_back({input, homes.try_emplace(input, Device::Host).first->second});
  // The context owns an output whose shape depends on the data, and keeps it on the host.
  for (const Value &output : graph.outputs)
    if (!std::ranges::contains(plan.states, output, &PlannedState::output))
      plan.outputs.push_back(
          deliver({output, output.hasMeasuredShape() ? Device::Host : homes.at(output)}));
  for (PlannedState &state : plan.states) {
    state.device =
        homes.try_emplace(state.before().value, homes.at(state.after().value)).first->second;
    deliver(state.after());
    plan.symbols = collect(concat(plan.symbols, state.before().value.shape()), Op::Symbol);
  }
  shareKernels(plan.steps);
  return plan;
}

} // namespace modelc
