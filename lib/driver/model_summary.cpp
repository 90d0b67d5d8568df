#include "driver/model_summary.h"

#include "ir/expr/namesake.h"
#include "ir/graph/forest.h"
#include "plan/formulas.h"
#include "plan/report/provenance_text.h"
#include "support/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <unordered_set>

namespace modelc {
namespace {

using Json = nlohmann::ordered_json;

std::map<std::string, int> countOperators(const Graph &graph) {
  std::map<std::string, int> counts;
  for (const Node &node : graph.nodes)
    ++counts[std::string(operationName(node))];
  return counts;
}

int64_t weightsBytes(const Graph &graph) {
  std::unordered_set<Value> seen;
  int64_t total = 0;
  for (const Node &node : graph.nodes) {
    for (const Value &value : valuesRead(node))
      if (value.constant() && seen.insert(value).second)
        total += std::ssize(value.constant()->heldBytes());
    for (const Node &primitive : *bodyOf(node))
      if (const auto *trees = primitive.as<TreeEnsemble>())
        total += trees->forest->bytes();
  }
  return total;
}

Json describe(const Values &ports, const PortMeanings &meanings) {
  Json list = Json::array();
  for (const Value &port : ports) {
    Json shape = Json::array();
    for (const Expr &extent : port.shape())
      shape.push_back(extent.isConstant()
                          ? Json(*extent.asInteger())
                          : Json(inlineText(extent, longestInlineFormula).value_or("?")));
    list.push_back({{"name", port.name()}, {"dtype", toString(port.dtype())}, {"shape", shape}});
    if (meanings.strings.contains(port.name()))
      list.back()["is_string"] = true;
  }
  return list;
}

Json describeDimensions(const Graph &graph) {
  Json list = Json::array();
  for (const Expr &symbol : oneOfEachName(graph.symbols()))
    list.push_back({{"name", symbol.name()}});
  return list;
}

std::string toText(const Json &json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string listInterface(const Graph &graph) {
  std::string text;
  const auto list = [&](std::string_view side, const Values &ports) {
    for (const Value &port : ports)
      text += fmt::format("{:<9} {}: {}\n", side, printable(port.name()),
                          printable(typeName(port, graph.meanings.strings.contains(port.name()))));
  };
  list("input", graph.inputs);
  list("output", graph.outputs);
  for (const Expr &symbol : oneOfEachName(graph.symbols()))
    text += fmt::format("dimension {}\n", printable(symbol.name()));
  return text;
}

} // namespace

std::string summarizeAsText(const Graph &graph) {
  std::string text = listInterface(graph) + describeMetadata(graph.info.metadata);
  text += fmt::format("\n{} nodes once constants are folded, {} of weights\n", graph.nodes.size(),
                      formatBytes(weightsBytes(graph)));
  for (const auto &[name, count] : countOperators(graph))
    text += fmt::format("{:>6} {}\n", count, printable(name));
  return text;
}

std::string summarizeAsJson(const Graph &graph) {
  return toText({{"inputs", describe(graph.inputs, graph.meanings)},
                 {"outputs", describe(graph.outputs, graph.meanings)},
                 {"dimensions", describeDimensions(graph)},
                 {"unsupported", Json::array()},
                 {"operators", countOperators(graph)},
                 {"weights_bytes", weightsBytes(graph)},
                 {"metadata", graph.info.metadata}});
}

std::string summarizeAsText(const Survey &survey) {
  std::string text = listInterface({.inputs = survey.inputs, .meanings = survey.meanings});
  for (const auto &[name, opType, opset, reason] : survey.unsupported)
    text += fmt::format("refused   node '{}' ({}, opset {}): {}\n", printable(name),
                        printable(opType), opset, reason);
  return text;
}

std::string summarizeAsJson(const Survey &survey) {
  Json unsupported = Json::array();
  for (const auto &[name, opType, opset, reason] : survey.unsupported)
    unsupported.push_back({{"node", name}, {"op", opType}, {"opset", opset}, {"reason", reason}});
  return toText({{"inputs", describe(survey.inputs, survey.meanings)},
                 {"dimensions", describeDimensions({.inputs = survey.inputs})},
                 {"unsupported", unsupported}});
}

} // namespace modelc
