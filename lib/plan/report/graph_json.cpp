#include "plan/report/graph_json.h"

#include "ir/expr/namesake.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"
#include "plan/formulas.h"
#include "plan/host_waits.h"
#include "support/flat_hash.h"
#include "support/overloaded.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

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

/// An ordered object copies its values each time it grows. This one has room for a few more.
template <size_t count> Json objectOf(std::pair<const char *, Json> (&&fields)[count]) {
  Json::object_t object;
  object.reserve(count + 8);
  for (auto &[name, value] : fields)
    object.emplace(name, std::move(value));
  return object;
}

class Writer {
public:
  explicit Writer(const Plan &plan) : plan(plan), formulas(plan) {
    // Ports keep their names; another value whose name is taken gets a suffix.
    for (const Buffer &port : concat(plan.inputs, plan.outputs))
      takenNames.insert(names[port.value] = port.value.name());
    for (const PlannedState &state : plan.states)
      for (const Value &value : {state.after().value, state.before().value})
        takenNames.insert(names[value] = value.name());
    addSteps(plan.steps, 1);
  }

  Json write() {
    const auto port = [&](const Buffer &buffer) { return describePort(buffer); };
    return objectOf(
        {{"format_version", formatVersion},
         {"name", plan.name},
         {"target", plan.target},
         {"precision", plan.precision},
         {"provenance", provenance()},
         {"model", describeModel(plan.info)},
         {"metadata", plan.info.metadata},
         {"dimensions", listOf(oneOfEachName(plan.symbols), describeDimension)},
         {"inputs", listOf(plan.inputs, port)},
         {"outputs", listOf(plan.outputs, port)},
         {"states", listOf(plan.states, [&](const auto &state) { return describeState(state); })},
         {"last_tokens", lastTokens()},
         {"partitions", partitions()},
         {"kernels", std::move(kernels)},
         {"copies", std::move(copies)},
         {"moves", moves},
         {"host_waits", listOf(findHostWaits(plan), describeWait)},
         {"tensors", listOf(plan.buffers, [&](const Buffer &b) { return describeBuffer(b); })},
         {"weights_file", plan.weightsFile.empty() ? Json() : Json(plan.weightsFile)},
         {"memory", memory()},
         {"remarks", listOf(plan.remarks, describeRemark)},
         {"statistics", statistics()},
         {"formulas", listOf(formulas.definitions(), describeFormula)}});
  }

private:
  /// A number if it is one, else a formula.
  Json quantity(const Expr &e) {
    return e.isConstant() ? Json(*e.asInteger()) : Json(formulas.textOf(e));
  }

  Json provenance() const {
    const auto &[options, modelSha256] = plan.provenance;
    return {{"version", MODELC_VERSION},
            {"options", options},
            {"cpu_levels", plan.cpuLevels},
            {"model_sha256", modelSha256.empty() ? Json() : Json(modelSha256)}};
  }

  static Json describeModel(const ModelInfo &info) {
    return {{"producer_name", info.producerName},
            {"producer_version", info.producerVersion},
            {"graph_name", info.graphName},
            {"domain", info.domain},
            {"description", info.description},
            {"graph_description", info.graphDescription},
            {"version", info.version ? Json(*info.version) : Json()}};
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
    Json json{{"name", symbol.name()}, {"min", symbol.bounds().min}, {"max", symbol.bounds().max}};
    if (const std::optional<int64_t> typical = statedValue(symbol))
      json["typical"] = *typical;
    return json;
  }

  static Json describeRemark(const Remark &remark) {
    Json json{{"node", remark.node.name}, {"op", remark.node.opType}, {"text", remark.text}};
    if (!remark.pass.empty())
      json["pass"] = remark.pass;
    return json;
  }

  static Json describeWait(const HostWait &wait) {
    return {{"node", wait.node.name},
            {"op", wait.node.opType},
            {"text", wait.reason},
            {"repeats", wait.repeats}};
  }

  Json describePort(const Buffer &port) {
    Json json = describeTensor(port);
    const auto &[strings, labels] = plan.meanings;
    if (strings.contains(port.value.name()))
      json["is_string"] = true;
    if (const auto found = labels.find(port.value.name()); found != labels.end())
      std::visit([&](const auto &list) { json["labels"] = list; }, found->second);
    return json;
  }

  Json describeTensor(const Buffer &buffer) {
    return objectOf(
        {{"name", nameOf(buffer.value)},
         {"dtype", toString(buffer.value.dtype())},
         {"shape", listOf(buffer.value.shape(), [&](const Expr &e) { return quantity(e); })},
         {"device", toString(buffer.device)}});
  }

  Json describeState(const PlannedState &state) {
    const auto extents = [&](const Shape &shape) {
      return listOf(shape, [&](const Expr &e) { return quantity(e); });
    };
    return objectOf({{"name", state.input.name()},
                     {"output", state.output.name()},
                     {"dtype", toString(state.input.dtype())},
                     {"shape", extents(state.input.shape())},
                     {"initial_shape", extents(state.initialShape)},
                     {"growing_axis", state.growingAxis ? Json(*state.growingAxis) : Json()},
                     {"device", toString(state.device)},
                     {"in_place", state.inPlace.has_value()}});
  }

  Json describeBuffer(const Buffer &buffer) {
    constexpr std::array storages{"input", "output", "weights", "workspace", "growing", "state"};
    const auto &[kind, position] = plan.locations.at(buffer);
    const bool hasOffset = kind == Location::Kind::Weights || kind == Location::Kind::Arena;
    Json json = describeTensor(buffer);
    json["storage"] = storages[std::to_underlying(kind)];
    json["offset"] = quantity(hasOffset ? position : 0);
    if (const AxisOrder order = plan.layouts.of(buffer.value); !std::ranges::is_sorted(order))
      json["axis_order"] = order;
    return json;
  }

  static Json describeDetails(const Details &details) {
    const Overloaded toJson{[](std::monostate) { return Json(); },
                            [](const auto &value) { return Json(value); }};
    Json json = Json::object();
    for (const auto &[name, detail] : details)
      json[name] = std::visit(toJson, detail);
    return json;
  }

  Json describeVersion(const CallEntry::Version &version, Device device) {
    const auto &[launch, guard, alignment, levels] = version;
    const Kernel &kernel = *launch->kernel;
    Json json = objectOf({{"function", kernel.name},
                          {"guard", guard.is(1) ? Json() : Json(formulas.textOf(guard))},
                          {"alignment", alignment},
                          {"tasks", quantity(kernel.task.extent())},
                          {"threads", quantity(kernel.thread.extent())}});
    for (size_t level = 0; level < plan.cpuLevels.size(); ++level)
      if (!levels.isEvery() && levels.contains(level))
        json["cpu_levels"].push_back(plan.cpuLevels[level]);
    if (device != Device::Host && !launch->routine) {
      json["grid"] = {quantity(kernel.task.extent()), 1, 1};
      json["block"] = {quantity(kernel.thread.extent()), 1, 1};
    }
    json.update(describeDetails(launch->details));
    if (plan.resources.contains(kernel.name))
      json["resources"] = listOf(plan.resources.at(kernel.name), describeDetails);
    return json;
  }

  void addEntry(const CallEntry &entry, const CallStep &step, size_t partition,
                const Expr &repeats) {
    const Launch &last = *entry.versions.back().launch;
    const Values inputs = entry.inputs(), outputs = entry.outputs();
    const auto version = [&](const auto &one) { return describeVersion(one, step.device); };
    const auto name = [&](const Value &value) { return nameOf(value); };
    Expr bytes = 0;
    for (const Value &value : concat(inputs, outputs))
      bytes = bytes + value.bytes();
    flops = flops + last.flops * repeats * select(step.call.condition, 1, 0);
    kernels.push_back(objectOf({{"name", last.kernel->name},
                                {"partition", partition},
                                {"nodes", listOf(step.call.origins, &Origin::name)},
                                {"ops", listOf(step.call.origins, &Origin::opType)},
                                {"inputs", listOf(inputs, name)},
                                {"outputs", listOf(outputs, name)},
                                {"variants", listOf(entry.versions, version)},
                                {"repeats", quantity(repeats)},
                                {"flops", quantity(last.flops)},
                                {"bytes", quantity(bytes)}}));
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
      std::visit(Overloaded{[&](const CallStep &call) {
                              for (const CallEntry &entry : entriesOf(call.call))
                                addEntry(entry, call, step.partition, repeats);
                            },
                            [&](const CopyStep &copy) { addCopy(copy, step.partition); },
                            [&](const LoopStep &loop) {
                              addSteps(loop.body, loop.keepGoing.is(1) ? repeats * loop.tripCount
                                                                       : repeats * loop.iteration);
                            },
                            [](const auto &) {}},
                 step.kind);
  }

  Json lastTokens() const {
    Json outputs = Json::array();
    for (const Partition &partition : plan.partitions)
      for (const Origin &node : partition.nodes)
        if (node.opType == lastTokenOperator)
          outputs.push_back(node.name);
    return outputs;
  }

  Json partitions() const {
    Json list = Json::array();
    for (const Partition &partition : plan.partitions)
      list.push_back(objectOf({{"id", list.size()},
                               {"backend", partition.backend},
                               {"device", toString(partition.device)},
                               {"nodes", listOf(partition.nodes, &Origin::name)},
                               {"ops", listOf(partition.nodes, &Origin::opType)},
                               {"reason", partition.reason}}));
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
  FlatMap<Value, std::string> names;
  FlatSet<std::string> takenNames;
  FlatMap<std::string, int> suffixes;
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
