#include "partition/assemble.h"

#include <algorithm>
#include <unordered_set>

namespace modelc {

Plan assemblePlan(const Graph &graph, const std::vector<AssignedRegion> &regions) {
  Plan plan{.name = graph.name,
            .symbols = graph.symbols(),
            .requirements = graph.requirements,
            .remarks = graph.remarks,
            .statistics = {graph.sourceNodeCount, graph.nodes.size()}};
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

  for (const Value &input : graph.inputs)
    plan.inputs.push_back({input, homes.try_emplace(input, Device::Host).first->second});
  for (const Value &output : graph.outputs) {
    // The context owns an output whose shape depends on the data, and keeps it on the host.
    const Buffer computed{output, homes.at(output)};
    const Buffer port{output, output.hasMeasuredShape() ? Device::Host : computed.device};
    if (port != computed && copied.insert(port).second)
      plan.steps.push_back({CopyStep{computed, port}, plan.partitions.size()});
    plan.outputs.push_back(port);
  }
  shareKernels(plan.steps);
  return plan;
}

} // namespace modelc
