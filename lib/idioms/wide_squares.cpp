#include "idioms/idioms.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/graph/builder.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_set>

namespace modelc {
namespace {

/// What may lie between a square and its root: sums, epsilons, scales and changes of shape.
constexpr auto linkOperators =
    std::to_array<std::string_view>({"Add",        "AveragePool", "Cast",      "Clip",
                                     "Div",        "Expand",      "Flatten",   "GlobalAveragePool",
                                     "Identity",   "Max",         "Mean",      "Mul",
                                     "Reciprocal", "ReduceMean",  "ReduceSum", "Relu",
                                     "Reshape",    "Squeeze",     "Sub",       "Sum",
                                     "Transpose",  "Unsqueeze"});

/// ONNX's numbers for the two types, for the attribute of a Cast.
constexpr int64_t onnxFloat32 = 1, onnxFloat16 = 10;

enum class Role : uint8_t { None, Square, Link, Root };

bool isFloat16(const Value &value) { return value.defined() && value.dtype() == DType::Float16; }

Role roleOfPower(const Value &exponent) {
  if (!exponent.constant() || exponent.constant()->size() != 1)
    return Role::None;
  const double power = exponent.constant()->realAt(0);
  if (power == 2)
    return Role::Square;
  return power == 0.5 || power == -0.5 ? Role::Root : Role::None;
}

Role roleOf(const Node &node) {
  if (!node.as<Composite>() || node.outputs.size() != 1 || !isFloat16(node.outputs[0]) ||
      node.inputs.empty() || !isFloat16(node.inputs[0]))
    return Role::None;
  const std::string_view name = operationName(node);
  if (name == "ReduceSumSquare" || (name == "Mul" && node.inputs[0] == node.inputs[1]))
    return Role::Square;
  if (name == "Pow")
    return roleOfPower(node.inputs[1]);
  if (name == "Sqrt")
    return Role::Root;
  return std::ranges::contains(linkOperators, name) ? Role::Link : Role::None;
}

/// The nodes that lie on a path from a square to a root, both included.
std::unordered_set<const Node *> findChains(const std::vector<Node> &nodes) {
  std::unordered_set<Value> squared;
  std::vector<std::pair<const Node *, Role>> reached;
  for (const Node &node : nodes) {
    const Role role = roleOf(node);
    const auto isSquared = [&](const Value &input) { return squared.contains(input); };
    if (role == Role::None ||
        (role != Role::Square && std::ranges::none_of(node.inputs, isSquared)))
      continue;
    reached.emplace_back(&node, role);
    if (role != Role::Root)
      squared.insert(node.outputs[0]);
  }

  std::unordered_set<const Node *> chains;
  std::unordered_set<Value> rooted;
  for (const auto &[node, role] : reached | std::views::reverse) {
    if (role != Role::Root && !rooted.contains(node->outputs[0]))
      continue;
    chains.insert(node);
    if (role != Role::Square)
      rooted.insert(node->inputs.begin(), node->inputs.end());
  }
  return chains;
}

Node makeCast(const Value &from, const Value &to, const Node &owner) {
  const Exprs axes = makeAxes("i", from.shape());
  const Node map{Map{axes, cast(to.dtype(), from(axes))}, {from}, {to}, owner.origins};
  const Attributes attributes{{"to", isFloat16(to) ? onnxFloat16 : onnxFloat32}};
  return {Composite{"Cast", attributes, {map}, owner.as<Composite>()->opset},
          {from},
          {to},
          owner.origins};
}

/// Rebuilds a list of nodes, with some of them in float32 between Casts.
class Widener {
public:
  void keep(Node node) { nodes.push_back(std::move(node)); }

  void widen(Node node) {
    for (const Value &input : node.inputs)
      if (isFloat16(input) && !input.constant() && !wideValues.contains(input))
        nodes.push_back(makeCast(input, widened(input), node));
    Node narrowing = makeCast(widened(node.outputs[0]), node.outputs[0], node);

    auto &composite = std::get<Composite>(node.operation);
    if (composite.opType == "Cast")
      composite.attributes["to"] = onnxFloat32;
    retype(node);
    std::ranges::for_each(composite.body, std::bind_front(&Widener::retype, this));
    nodes.push_back(std::move(node));
    nodes.push_back(std::move(narrowing));
  }

  std::vector<Node> take() { return std::move(nodes); }

private:
  /// The float32 counterpart of a float16 value. Any other value is returned as it is.
  Value widened(const Value &value) {
    if (!isFloat16(value))
      return value;
    if (const auto found = wideValues.find(value); found != wideValues.end())
      return found->second;
    const std::string name = value.name() + ".wide";
    if (!value.constant())
      return wideValues[value] = Value(name, DType::Float32, value.shape());
    Tensor wide(DType::Float32, value.constant()->extents());
    for (int64_t i = 0; i < wide.size(); ++i)
      wide.set(i, Scalar::ofReal(value.constant()->realAt(i)));
    return wideValues[value] = Value(name, wide);
  }

  void retype(Node &node) {
    for (Values *values : {&node.inputs, &node.outputs})
      for (Value &value : *values)
        value = widened(value);
    changeExpressions(node.operation, [&](const Expr &expression) {
      return rewrite(expression, [&](const Expr &e) {
        if (e.dtype() != DType::Float16)
          return e;
        if (e.op() == Op::Load)
          return load(widened(e.source()), indicesOf(e), predicateOf(e), 1);
        return cast(DType::Float32, e.op() == Op::Cast ? e.operand(0) : e);
      });
    });
  }

  std::vector<Node> nodes;
  std::unordered_map<Value, Value> wideValues;
};

} // namespace

bool widenSquares(Graph &graph) {
  bool changed = false;
  forEachNodeList(graph.nodes, [&](std::vector<Node> &nodes) {
    const std::unordered_set<const Node *> chains = findChains(nodes);
    if (chains.empty())
      return;
    Widener widener;
    for (Node &node : nodes) {
      if (chains.contains(&node))
        widener.widen(std::move(node));
      else
        widener.keep(std::move(node));
    }
    nodes = widener.take();
    changed = true;
  });
  if (changed)
    removeUnusedNodes(graph.nodes, graph.outputs);
  return changed;
}

} // namespace modelc
