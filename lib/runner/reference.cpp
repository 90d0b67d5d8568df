#include "runner/reference.h"

#include "interpreter/interpreter.h"
#include "interpreter/rounding_noise.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <ranges>

namespace modelc {
namespace {

void checkSameNames(std::string_view side, const Values &values, std::span<const PortInfo> ports) {
  const auto names = values | std::views::transform(&Value::name);
  if (!std::ranges::equal(names, namesOf(ports)))
    throw usageError("the model's {} are '{}', but the library's are '{}'", side,
                     fmt::join(names, "', '"), fmt::join(namesOf(ports), "', '"));
}

} // namespace

Graph importReference(const CompiledLibrary &library, const Path &model,
                      std::span<const Tensor> inputs, ImportOptions options) {
  // Fixing the shapes stands in for whatever --dim and --shape the library was compiled with.
  for (const auto &[port, tensor] : std::views::zip(library.inputs(), inputs))
    for (const int64_t extent :
         tensor.extents() | std::views::take(port.axes.size() - (port.isString ? 1 : 0)))
      options.shapes[port.name].emplace_back(Interval{extent, extent});
  for (const PortInfo &state : library.states())
    for (const AxisInfo &axis : state.axes)
      options.shapes[state.name].push_back(
          axis.isDynamic ? std::nullopt : std::optional(Interval{axis.min, axis.max}));
  // An input of the library that has an initializer in the model was kept with --keep-input.
  for (const PortInfo &port : library.inputs())
    if (!options.constants.contains(port.name))
      options.keptInputs.insert(port.name);
  const auto described = nlohmann::json::parse(library.graphJson());
  for (const auto &state : described.value("states", nlohmann::json::array()))
    options.states.emplace_back(state["name"], state["output"]);
  options.lastTokens = described.value("last_tokens", options.lastTokens);
  constexpr std::string_view split = "--split-dim=";
  for (const std::string option :
       described.value("/provenance/options"_json_pointer, nlohmann::json::array()))
    if (option.starts_with(split))
      options.splitDimensions.insert(option.substr(split.size()));
  try {
    Graph graph = importModel(model, options);
    checkSameNames("inputs", inputPorts(graph), library.inputs());
    checkSameNames("outputs", outputPorts(graph), library.outputs());
    return graph;
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::Usage)
      throw;
    throw error.withNote(fmt::format("was {} compiled from {}, with the same --const options?",
                                     library.path().string(), model.string()));
  }
}

std::optional<std::vector<Tensor>>
interpretIfInRange(const Graph &model, std::span<const Tensor> inputs, const RoundingNoise *noise) {
  try {
    return noise ? interpretWithNoise(model, inputs, *noise) : interpret(model, inputs);
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::Usage)
      throw;
    return std::nullopt;
  }
}

} // namespace modelc
