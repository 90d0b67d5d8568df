#include "passes/forwarding.h"

#include "ir/expr/shape.h"
#include "ir/graph/builder.h"
#include "support/flat_hash.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// Makes a composite define `to` where it defined `from`, unless a loop does that.
bool redefine(Node &node, const Value &from, const Value &to) {
  std::vector<Node> &body = std::get<Composite>(node.operation).body;
  const auto inner = std::ranges::find_if(
      body, [&](const Node &candidate) { return std::ranges::contains(candidate.outputs, from); });
  if (inner == body.end() || bodyOf(*inner))
    return false;
  std::ranges::replace(inner->outputs, from, to);
  std::ranges::replace(node.outputs, from, to);
  return true;
}

} // namespace

bool isCopyOf(const Value &x, const Map &map, const Expr &element) {
  return x.defined() && x.shape() == extentsOf(map.axes) && element == x(map.axes);
}

void replaceOutputs(Graph &graph, const Replacements &replacements) {
  FlatMap<Value, size_t> producers;
  for (const auto [position, node] : std::views::enumerate(graph.nodes))
    for (const Value &output : node.outputs)
      producers[output] = position;

  FlatSet<Value> taken(graph.outputs.begin(), graph.outputs.end());
  Replacements renamed;
  for (Value &output : graph.outputs) {
    const auto found = replacements.find(output);
    if (found == replacements.end())
      continue;
    const Value &source = found->second;
    const Origins origins = graph.nodes[producers.at(output)].origins;
    const Value named(output.name(), source.dtype(), source.shape());
    // An output is a value of its own, so an input, a constant or another output must be copied.
    if (producers.contains(source) && taken.insert(source).second &&
        redefine(graph.nodes[producers[source]], source, named)) {
      output = renamed[source] = named;
    } else {
      Node &copy = graph.nodes.emplace_back(makeIdentity(source, origins[0]));
      copy.outputs[0].rename(output.name());
      output = copy.outputs[0];
    }
  }
  for (Node &node : graph.nodes)
    replaceInputs(node, renamed);
}

bool forwardResults(Graph &graph, const std::function<Values(Node &)> &findEquals) {
  Replacements replacements;
  const FlatSet<Value> outputs(graph.outputs.begin(), graph.outputs.end());
  const FlatSet<Value> inputs(graph.inputs.begin(), graph.inputs.end());
  for (Node &node : graph.nodes) {
    if (!replacements.empty())
      replaceInputs(node, replacements);
    const Values equals = findEquals(node);
    for (const auto &[result, equal] : std::views::zip(node.outputs, equals)) {
      if (!result.defined() || !equal.defined())
        continue;
      const bool isNeededCopy =
          operationName(node) == "Identity" && outputs.contains(result) &&
          (equal.constant() || inputs.contains(equal) || outputs.contains(equal));
      if (!isNeededCopy)
        replacements[result] = equal;
    }
  }
  if (replacements.empty())
    return false;
  replaceOutputs(graph, replacements);
  removeUnusedNodes(graph.nodes, graph.outputs);
  return true;
}

} // namespace modelc
