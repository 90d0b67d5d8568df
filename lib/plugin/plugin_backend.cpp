#include "fusion/cost.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "plugin/plugin_builder.h"
#include "schedule/extern_call.h"
#include "support/text.h"

#include <algorithm>

namespace modelc {
namespace {

bool measures(const Node &node) {
  const std::vector<Node> *body = bodyOf(node);
  return body ? std::ranges::any_of(*body, measures) : node.as<Measure>() != nullptr;
}

/// Why a node's operator, attributes and tensors are not all there is to know about it.
std::optional<std::string_view> whyNotOffered(const Node &node) {
  const Values defined = valuesDefined(node);
  const auto isOwnSymbol = [&](const Expr &symbol) {
    return symbol.isMeasured() && std::ranges::contains(defined, symbol.source());
  };
  if (measures(node) || std::ranges::any_of(defined, [&](const Value &output) {
        return std::ranges::any_of(collect(output.shape(), Op::Symbol), isOwnSymbol);
      }))
    return "a node that finds a size from the data";
  if (node.as<Composite>()->hasHiddenOperands)
    return "control flow or sequences";
  const Values read = valuesRead(node);
  for (const Value &input : node.inputs)
    if (input.defined() && !input.constant() && !std::ranges::contains(read, input))
      return "a node that needs an input only for shapes";
  return std::nullopt;
}

class RegionCompiler final : public PluginBuilder {
public:
  RegionCompiler(const Plugin &plugin, const Region &region, Device device)
      : PluginBuilder(plugin), region(region), device(device),
        written(region.inputs.begin(), region.inputs.end()) {}

  Steps run() && {
    // The plug-in's code may rely on what the importer checks.
    for (const Node &node : region.nodes)
      for (const Node &primitive : *bodyOf(node))
        if (const auto *requirement = primitive.as<Requirement>())
          steps.push_back({*requirement});
    const ModelcGraph graph = marshaller.show(region.nodes, region.inputs, region.outputs);
    call([&](auto *builder) {
      return plugin.functions().compile_region(plugin.self(), &graph, builder);
    });
    return std::move(steps);
  }

private:
  void addStep(const ModelcStep &step) override {
    const Values inputs = marshaller.findAll(step.inputs, step.input_count);
    const Values outputs = marshaller.findAll(step.outputs, step.output_count);
    for (const Value &input : inputs)
      if (!input.constant() && !written.contains(input))
        throw modelError("a step reads '{}' before any writes it", printable(input.name()));
    for (const Value &output : outputs)
      if (output.constant() || !written.insert(output).second)
        throw modelError("a step writes '{}', which has its value already",
                         printable(output.name()));

    Call made = callExtern(readCode(step.code, plugin.functions().device), inputs, outputs, {});
    for (const Node &node :
         step.node_count ? marshaller.findAll(step.nodes, step.node_count) : region.nodes) {
      mergeOrigins(made.origins, node.origins);
      made.fallback().flops = made.fallback().flops + flopsOf(node);
    }
    steps.push_back({CallStep{std::move(made), device}});
  }

  void finish() override {
    for (const Value &output : region.outputs)
      if (!written.contains(output))
        throw modelError("no step writes '{}', an output of the region", printable(output.name()));
  }

  const Region &region;
  Device device;
  std::unordered_set<Value> written;
  Steps steps;
};

class PluginBackend final : public Backend {
public:
  explicit PluginBackend(SharedPlugin plugin) : plugin(std::move(plugin)) {}

  std::string_view name() const override { return plugin->name(); }
  Device device() const override {
    return plugin->functions().device == MODELC_CUDA ? Device::Cuda : Device::Host;
  }

  std::optional<std::string> refuseNode(const Node &node) const override {
    if (const auto kind = whyNotOffered(node))
      return fmt::format("a plug-in cannot take {}", *kind);
    Marshaller marshaller;
    return reasonIn(plugin->functions().refuse_node(plugin->self(), marshaller.show(node)));
  }

  std::optional<std::string> refuseRegion(const Region &region) const override {
    if (!plugin->functions().refuse_region)
      return std::nullopt;
    Marshaller marshaller;
    const ModelcGraph graph = marshaller.show(region.nodes, region.inputs, region.outputs);
    return reasonIn(plugin->functions().refuse_region(plugin->self(), &graph));
  }

  LoweredRegion compile(const Region &region) const override try {
    return {RegionCompiler(*plugin, region, device()).run()};
  } catch (const Error &error) {
    throw error.within(
        fmt::format("the region from node '{}'", printable(mainOrigin(region.nodes[0]).name)));
  }

private:
  std::optional<std::string> reasonIn(const char *refusal) const {
    return refusal ? std::optional(fmt::format("{}: {}", name(), refusal)) : std::nullopt;
  }

  SharedPlugin plugin;
};

} // namespace

std::unique_ptr<Backend> backendOf(const SharedPlugin &plugin) {
  return std::make_unique<PluginBackend>(plugin);
}

} // namespace modelc
