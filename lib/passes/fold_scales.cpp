#include "interpreter/interpreter.h"
#include "ir/expr/shape.h"
#include "ir/graph/builder.h"
#include "passes/passes.h"

#include <algorithm>
#include <cmath>

namespace modelc {
namespace {

/// Whether the node works in float32, has one result, and has constants for all other inputs.
bool hasConstantParameters(const Node &node) {
  return node.outputs[0].defined() && node.outputs[0].dtype() == DType::Float32 &&
         std::ranges::count_if(node.outputs, &Value::defined) == 1 &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                     [](const Value &input) { return !input.defined() || input.constant(); });
}

/// In training mode the body reduces; with per-element statistics they have more than one axis.
bool isInferenceBatchNorm(const Node &node) {
  return isOperator(node, "BatchNormalization") && hasConstantParameters(node) &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                     [](const Value &input) { return input.rank() == 1; }) &&
         std::ranges::all_of(*bodyOf(node), [](const Node &inner) { return inner.as<Map>(); });
}

/// Nothing if an element is not finite: infinity times a zero pixel would be a new NaN.
std::optional<Value> finiteConstant(const Value &like, const Shape &shape,
                                    const Builder::Element &element) {
  const Exprs axes = makeAxes("i", shape);
  const Tensor tensor = evaluate(Map{axes, cast(DType::Float32, element(axes))});
  for (int64_t i = 0; i < tensor.size(); ++i)
    if (!std::isfinite(tensor.realAt(i)))
      return std::nullopt;
  return Value(like.name() + ".scaled", tensor);
}

std::optional<Node> fold(const Node &convNode, const Node &norm) {
  const std::vector<Node> &body = *bodyOf(convNode);
  const auto primitive = std::ranges::find_if(body, [](const Node &n) { return n.as<Conv>(); });
  if (primitive == body.end())
    return std::nullopt;
  const Conv &conv = *primitive->as<Conv>();

  const Attributes &attributes = norm.as<Composite>()->attributes;
  const auto given = attributes.find("epsilon");
  const double epsilon = given == attributes.end() ? 1e-5 : std::get<double>(given->second);
  const auto parameter = [](const Node &node, size_t input, const Indices &at) {
    const bool isGiven = input < node.inputs.size() && node.inputs[input].defined();
    return isGiven ? cast(DType::Float64, node.inputs[input](at)) : 0.0;
  };
  const auto scale = [&](const Expr &channel) {
    return parameter(norm, 1, {channel}) / sqrt(parameter(norm, 4, {channel}) + epsilon);
  };
  const Value &oldFilter = convNode.inputs[1];
  const auto filter = finiteConstant(oldFilter, oldFilter.shape(), [&](const Indices &at) {
    return parameter(convNode, 1, at) * scale(at[0]);
  });
  const auto bias = finiteConstant(norm.inputs[2], {conv.shape[1]}, [&](const Indices &at) {
    return (parameter(convNode, 2, at) - parameter(norm, 3, at)) * scale(at[0]) +
           parameter(norm, 2, at);
  });
  if (!filter || !bias)
    return std::nullopt;

  Builder builder(convNode.origins[0]);
  const Value sums =
      builder.conv(conv.shape, convNode.inputs[0], *filter, conv.windows, conv.groups);
  const Exprs axes = makeAxes("i", conv.shape);
  builder.add(
      {Map{axes, sums(axes) + (*bias)({axes[1]})}, {sums, *bias}, {norm.outputs[0]}, norm.origins});

  const Composite &original = *convNode.as<Composite>();
  Node folded{Composite{"Conv", original.attributes, builder.takeNodes(), original.opset},
              {convNode.inputs[0], *filter, *bias},
              {norm.outputs[0]},
              convNode.origins};
  mergeOrigins(folded.origins, norm.origins);
  return folded;
}

} // namespace

bool foldScalesIntoConv(Graph &graph) {
  std::unordered_map<Value, int> readers;
  std::unordered_map<Value, const Node *> convs;
  for (const Value &output : graph.outputs)
    ++readers[output];
  for (const Node &node : graph.nodes) {
    for (const Value &value : valuesRead(node))
      ++readers[value];
    if (isOperator(node, "Conv") && hasConstantParameters(node))
      convs[node.outputs[0]] = &node;
  }

  bool changed = false;
  for (Node &node : graph.nodes) {
    if (!isInferenceBatchNorm(node) || !convs.contains(node.inputs[0]) ||
        readers[node.inputs[0]] != 1)
      continue;
    if (std::optional<Node> folded = fold(*convs[node.inputs[0]], node)) {
      node = std::move(*folded);
      changed = true;
    }
  }
  if (changed)
    removeDeadCode(graph);
  return changed;
}

} // namespace modelc
