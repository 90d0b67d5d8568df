#include "plan/report/graph_json.h"

#include "ir/expr/namesake.h"
#include "ir/expr/shape.h"
#include "plan/formulas.h"
#include "plan/host_waits.h"
#include "support/overloaded.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace modelc {
namespace {

using Json = nlohmann::ordered_json;

constexpr int formatVersion = 1;

template <class Items, class Describe> Json listOf(const Items &items, const Describe &describe) {
  Json list = Json::array();
  for (const auto &item : items)
    list.push_back(std::invoke(describe, item));
  return list;
}

class Writer {
public:
  explicit Writer(const Plan &plan) : plan(plan), formulas(plan) {
    // Ports keep their names; another value whose name is taken gets a suffix.
    for (const Buffer &port : concat(plan.inputs, plan.outputs))
      takenNames.insert(names[port.value] = port.value.name());
    addSteps(plan.steps, 1);
  }

  Json write() {
    const auto port = [&](const Buffer &buffer) { return describeTensor(buffer); };
    return {{"format_version", formatVersion},
            {"name", plan.name},
            {"target", plan.target},
            {"precision", plan.precision},
            {"dimensions", listOf(oneOfEachName(plan.symbols), describeDimension)},
            {"inputs", listOf(plan.inputs, port)},
            {"outputs", listOf(plan.outputs, port)},
            {"partitions", partitions()},
            {"kernels", kernels},
            {"copies", copies},
            {"moves", moves},
            {"host_waits", listOf(findHostWaits(plan), describeWait)},
            {"tensors", listOf(plan.buffers, [&](const Buffer &b) { return describeBuffer(b); })},
            {"weights_file", plan.weightsFile.empty() ? Json() : Json(plan.weightsFile)},
            {"memory", memory()},
            {"remarks", listOf(plan.remarks, describeRemark)},
            {"statistics", statistics()},
            {"formulas", listOf(formulas.definitions(), describeFormula)}};
  }

private:
  /// A number if it is one, else a formula.
  Json quantity(const Expr &e) {
    return e.isConstant() ? Json(*e.asInteger()) : Json(formulas.textOf(e));
  }

  static Json describeFormula(const Formulas::Definition &formula) {
    return {{"name", formula.name}, {"value", formula.text}};
  }

  std::string nameOf(const Value &value) {
    const auto [entry, isNew] = names.try_emplace(value, value.name());
    while (isNew && !takenNames.insert(entry->second).second)
      entry->second = fmt::format("{}#{}", value.name(), ++suffixes[value.name()]);
    return entry->second;
  }

  static Json describeDimension(const Expr &symbol) {
    return {{"name", symbol.name()}, {"min", symbol.bounds().min}, {"max", symbol.bounds().max}};
  }

  static Json describeRemark(const Remark &remark) {
    return {{"node", remark.node.name}, {"op", remark.node.opType}, {"text", remark.text}};
  }

  static Json describeWait(const HostWait &wait) {
    return {{"node", wait.node.name},
            {"op", wait.node.opType},
            {"text", wait.reason},
            {"repeats", wait.repeats}};
  }

  Json describeTensor(const Buffer &buffer) {
    return {{"name", nameOf(buffer.value)},
            {"dtype", toString(buffer.value.dtype())},
            {"shape", listOf(buffer.value.shape(), [&](const Expr &e) { return quantity(e); })},
            {"device", toString(buffer.device)}};
  }

  Json describeBuffer(const Buffer &buffer) {
    constexpr std::array storages{"input", "output", "weights", "workspace", "growing"};
    const auto &[kind, position] = plan.locations.at(buffer);
    const bool hasOffset = kind == Location::Kind::Weights || kind == Location::Kind::Arena;
    Json json = describeTensor(buffer);
    json["storage"] = storages[std::to_underlying(kind)];
    json["offset"] = quantity(hasOffset ? position : 0);
    if (const AxisOrder order = plan.layouts.of(buffer.value); !std::ranges::is_sorted(order))
      json["axis_order"] = order;
    return json;
  }

  static Json describeResources(const KernelResources &resources) {
    return {{"architecture", fmt::format("sm_{}", resources.architecture)},
            {"registers", resources.registers},
            {"spill_bytes", resources.spillBytes},
            {"stack_bytes", resources.stackBytes},
            {"shared_bytes", resources.sharedBytes},
            {"occupancy", std::round(resources.occupancy * 1000) / 1000}};
  }

  Json describeVariant(const Variant &variant, Device device) {
    const Kernel &kernel = variant.kernel;
    Json json{{"function", kernel.name},
              {"guard", variant.guard.is(1) ? Json() : Json(formulas.textOf(variant.guard))},
              {"alignment", variant.alignment},
              {"tasks", quantity(kernel.task.extent())},
              {"threads", quantity(kernel.thread.extent())}};
    if (device == Device::Cuda && !variant.routine) {
      json["grid"] = {quantity(kernel.task.extent()), 1, 1};
      json["block"] = {quantity(kernel.thread.extent()), 1, 1};
    }
    if (const std::optional<Tiling> &tiling = kernel.tiling) {
      json["tile"] = {tiling->rows, tiling->columns, tiling->depth};
      json["splits"] = tiling->splits;
      json["tensor_cores"] = tiling->tensorCores.empty() ? Json() : Json(tiling->tensorCores);
    }
    if (plan.resources.contains(kernel.name))
      json["resources"] = listOf(plan.resources.at(kernel.name), describeResources);
    return json;
  }

  void addCall(const CallStep &step, size_t partition, const Expr &repeats) {
    const Call &call = step.call;
    const auto variant = [&](const Variant &v) { return describeVariant(v, step.device); };
    const auto name = [&](const Value &value) { return nameOf(value); };
    Expr bytes = 0;
    for (const Value &value : concat(call.inputs(), call.outputs()))
      bytes = bytes + value.bytes();
    flops = flops + call.flops * repeats;
    kernels.push_back({{"name", call.variants.back().kernel.name},
                       {"partition", partition},
                       {"nodes", listOf(call.origins, &Origin::name)},
                       {"ops", listOf(call.origins, &Origin::opType)},
                       {"inputs", listOf(call.inputs(), name)},
                       {"outputs", listOf(call.outputs(), name)},
                       {"variants", listOf(call.variants, variant)},
                       {"repeats", quantity(repeats)},
                       {"flops", quantity(call.flops)},
                       {"bytes", quantity(bytes)}});
  }

  void addCopy(const CopyStep &copy, size_t partition) {
    if (copy.from.device != copy.to.device)
      copies.push_back({{"tensor", nameOf(copy.from.value)},
                        {"from", toString(copy.from.device)},
                        {"to", toString(copy.to.device)},
                        {"bytes", quantity(copy.from.value.bytes())},
                        {"before_partition", partition}});
    else
      moves.push_back({{"from", nameOf(copy.from.value)}, {"to", nameOf(copy.to.value)}});
  }

  void addSteps(const Steps &steps, const Expr &repeats) {
    for (const Step &step : steps)
      std::visit(Overloaded{[&](const CallStep &call) { addCall(call, step.partition, repeats); },
                            [&](const CopyStep &copy) { addCopy(copy, step.partition); },
                            [&](const LoopStep &loop) {
                              addSteps(loop.body, loop.keepGoing.is(1) ? repeats * loop.tripCount
                                                                       : repeats * loop.iteration);
                            },
                            [](const auto &) {}},
                 step.kind);
  }

  Json partitions() const {
    Json list = Json::array();
    for (const Partition &partition : plan.partitions)
      list.push_back({{"id", list.size()},
                      {"backend", partition.backend},
                      {"device", toString(partition.device)},
                      {"nodes", listOf(partition.nodes, &Origin::name)},
                      {"ops", listOf(partition.nodes, &Origin::opType)},
                      {"reason", partition.reason}});
    return list;
  }

  Json memory() {
    const DeviceMemory &host = plan.memoryOf(Device::Host);
    const DeviceMemory &cuda = plan.memoryOf(Device::Cuda);
    return {{"weights_bytes", host.weightsBytes + cuda.weightsBytes},
            {"workspace_bytes", quantity(host.arenaBytes + cuda.arenaBytes)},
            {"lower_bound_bytes", quantity(host.lowerBoundBytes + cuda.lowerBoundBytes)},
            {"scratch_bytes_per_thread", quantity(plan.scratchBytesPerThread)}};
  }

  Json statistics() {
    std::map<std::string, std::map<std::string, int64_t>> operators;
    for (const Partition &partition : plan.partitions)
      for (const Origin &node : partition.nodes)
        ++operators[partition.backend][node.opType];
    return {{"nodes_before", plan.statistics.nodesBefore},
            {"nodes_after", plan.statistics.nodesAfter},
            {"operators", operators},
            {"flops", quantity(flops)},
            {"bytes_saved_by_fusion", quantity(plan.statistics.bytesSavedByFusion)}};
  }

  const Plan &plan;
  Formulas formulas;
  std::unordered_map<Value, std::string> names;
  std::unordered_set<std::string> takenNames;
  std::unordered_map<std::string, int> suffixes;
  Json kernels = Json::array();
  Json copies = Json::array();
  Json moves = Json::array();
  Expr flops = 0;
};

} // namespace

std::string toGraphJson(const Plan &plan) {
  // Names in a model need not be valid UTF-8.
  return Writer(plan).write().dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace modelc
