#include "passes/forwarding.h"
#include "plugin/plugin_builder.h"
#include "support/text.h"

#include <algorithm>
#include <queue>

namespace modelc {
namespace {

template <class T> Attribute oneOrList(const std::vector<T> &items, bool isList) {
  return isList || items.size() != 1 ? Attribute(items) : Attribute(items[0]);
}

/// Puts each node after those that it reads from, and otherwise keeps their order.
void sortTopologically(std::vector<Node> &nodes) {
  std::unordered_map<Value, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i)
    for (const Value &value : valuesDefined(nodes[i]))
      producers[value] = i;
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<size_t> waitingFor(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value &value : valuesRead(nodes[i])) {
      if (const auto producer = producers.find(value); producer != producers.end()) {
        readers[producer->second].push_back(i);
        ++waitingFor[i];
      }
    }
    if (waitingFor[i] == 0)
      ready.push(i);
  }

  std::vector<Node> sorted;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[next]));
    for (const size_t reader : readers[next])
      if (--waitingFor[reader] == 0)
        ready.push(reader);
  }
  if (sorted.size() < nodes.size())
    throw modelError("a replacement is computed from a node that would read it");
  nodes = std::move(sorted);
}

/// The plug-in sees the graph as it was, and its edits take effect when it returns.
class GraphEditor final : public PluginBuilder {
public:
  GraphEditor(const Plugin &plugin, Graph &graph, const CustomOperators &operators)
      : PluginBuilder(plugin), graph(graph), original(graph.nodes), operators(operators) {}

  bool run(const ModelcPass &pass) && {
    const ModelcGraph shown = marshaller.show(original, graph.inputs, graph.outputs);
    call([&](auto *builder) { return pass.run(plugin.self(), &shown, builder); });
    return !replacements.empty();
  }

private:
  Values addNode(const ModelcNode &given) override {
    Composite composite{.opType = &required(given.op_type, "a node's op_type"),
                        .opset = given.opset};
    for (size_t i = 0; i < given.attribute_count; ++i) {
      const ModelcAttribute &attribute = (&required(given.attributes, "a node's attributes"))[i];
      composite.attributes.emplace(&required(attribute.name, "an attribute's name"),
                                   read(attribute));
    }
    const Origin origin{given.name ? given.name
                                   : fmt::format("{}_{}", composite.opType, graph.originCount)};
    Node node{std::move(composite), {}, Values(given.output_count), {origin}};
    for (size_t i = 0; i < given.input_count; ++i) {
      const ModelcValue *input = (&required(given.inputs, "a node's inputs"))[i];
      node.inputs.push_back(input ? latest(computed(marshaller.find(input))) : Value());
    }
    const Values outputs = appendNode(graph, node, operators);
    added.insert(outputs.begin(), outputs.end());
    return outputs;
  }

  Attribute read(const ModelcAttribute &attribute) const {
    const auto &[name, count, ints, floats, strings, tensor, isList] = attribute;
    if (tensor)
      return required(marshaller.find(tensor).constant(), "the data of a tensor attribute");
    if (floats)
      return oneOrList(std::vector(floats, floats + count), isList);
    if (strings)
      return oneOrList(std::vector<std::string>(strings, strings + count), isList);
    if (!ints && count > 0)
      throw modelError("the attribute '{}' has no values", printable(name));
    return oneOrList(std::vector(ints, ints + count), isList);
  }

  void replace(const Value &value, const Value &given) override {
    const Value replacement = latest(computed(given));
    if (value.dtype() != replacement.dtype() || value.shape() != replacement.shape())
      throw modelError("'{}' is {}, but its replacement is {}", printable(value.name()),
                       typeName(value), typeName(replacement));
    if (added.contains(value) || replacements.contains(value))
      throw modelError("'{}' is new, or has been replaced already", printable(value.name()));
    if (value != replacement)
      replacements[value] = replacement;
  }

  Value computed(const Value &value) const {
    if (isNewTensor(value))
      throw modelError("in a pass, tensors come from add_node and constant");
    return value;
  }

  Value latest(Value value) const {
    while (replacements.contains(value))
      value = replacements.at(value);
    return value;
  }

  void finish() override {
    Replacements final;
    for (const auto &[value, replacement] : replacements)
      final[value] = latest(value);
    inheritOrigins(final);
    for (size_t i = 0; i < original.size(); ++i)
      replaceInputs(graph.nodes[i], final);
    replaceOutputs(graph, final);
    sortTopologically(graph.nodes);
    removeUnusedNodes(graph.nodes, graph.outputs);
  }

  /// A new node stands for the ONNX node whose result it replaces, and its result takes that name.
  void inheritOrigins(const Replacements &final) {
    std::unordered_map<Value, Node *> newProducers;
    std::unordered_set<Value> isReadByNewNode;
    for (Node &node : std::span(graph.nodes).subspan(original.size())) {
      isReadByNewNode.insert(node.inputs.begin(), node.inputs.end());
      for (const Value &output : node.outputs)
        newProducers[output] = &node;
    }
    for (const Node &node : original) {
      for (const Value &output : node.outputs) {
        if (!final.contains(output) || !newProducers.contains(final.at(output)))
          continue;
        mergeOrigins(newProducers[final.at(output)]->origins, node.origins);
        final.at(output).rename(output.name());
        if (isReadByNewNode.contains(output) && !std::ranges::contains(graph.outputs, output))
          output.rename(output.name() + ".replaced");
      }
    }
  }

  Graph &graph;
  const std::vector<Node> original;
  const CustomOperators &operators;
  std::unordered_set<Value> added;
  Replacements replacements;
};

} // namespace

Pass passOf(const SharedPlugin &plugin, const ModelcPass &pass, const CustomOperators &operators) {
  return {pass.name, fmt::format("From the plug-in '{}'", plugin->name()),
          [plugin, &pass, operators](Graph &graph) {
            return GraphEditor(*plugin, graph, operators).run(pass);
          }};
}

} // namespace modelc
