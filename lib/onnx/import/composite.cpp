#include "onnx/import/composite.h"

#include "interpreter/interpreter.h"
#include "support/overloaded.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace modelc {
namespace {

bool defines(const std::vector<Node> &nodes, const Value &value) {
  return std::ranges::any_of(
      nodes, [&](const Node &node) { return std::ranges::contains(node.outputs, value); });
}

/// A copy of `value` that keeps its known elements, if it has them.
Value duplicate(Builder &builder, const Value &value) {
  const std::optional<Exprs> known = knownElements(value);
  return known ? builder.fromElements(value.dtype(), value.shape(), *known) : builder.copy(value);
}

/// The composite's outputs: its tensor results by position, then the new tensors inside its other
/// results, such as sequences. A tensor that is passed through is copied, so that it can be
/// renamed.
Values claimOutputs(OpContext &op, const std::vector<Node> &body, Operands &results) {
  Values outputs(results.size());
  for (auto [i, result] : std::views::enumerate(results)) {
    if (!op.wantsOutput(i))
      result = Value();
    Value tensor = tensorOf(result);
    if (!tensor.defined() || tensor.constant())
      continue;
    if (!defines(body, tensor) || std::ranges::contains(outputs, tensor))
      result = tensor = duplicate(op, tensor);
    if (!tensor.constant())
      outputs[i] = tensor;
  }
  std::unordered_set<Value> unclaimed;
  for (const Node &node : body)
    unclaimed.insert(node.outputs.begin(), node.outputs.end());
  for (const Value &output : outputs)
    unclaimed.erase(output);
  for (Operand &result : results)
    forEachTensor(result, [&](const Value &part) {
      if (unclaimed.erase(part))
        outputs.push_back(part);
    });
  return outputs;
}

/// The tokens that keep a body's Measures alive, since later nodes may use those symbols even if
/// this one does not. With a Choice all tokens are kept, since its conditions may use any symbol.
Values tokensOf(const std::vector<Node> &body, const Operands &results) {
  const bool hasChoice = std::ranges::any_of(
      results, [](const Operand &result) { return std::holds_alternative<Choice>(result); });
  Values tokens;
  for (const Node &node : body)
    if (node.as<Measure>() || hasChoice)
      std::ranges::copy_if(valuesDefined(node), std::back_inserter(tokens), &Value::isToken);
  return tokens;
}

void replace(Operands &results, const Value &from, const Value &to) {
  for (Operand &result : results)
    forEachTensor(result, [&](Value &part) { part = part == from ? to : part; });
}

bool isHidden(const Operand &operand) { return !std::holds_alternative<Value>(operand); }

/// The lists of a large forest would take more memory than all the rest of a compilation.
bool isTooLongToKeep(const Attribute &attribute) {
  constexpr size_t longestList = 1 << 20;
  return std::visit(
      Overloaded{[]<class T>(const std::vector<T> &list) { return list.size() > longestList; },
                 [](const auto &) { return false; }},
      attribute);
}

} // namespace

ImportedNode makeComposite(OpContext &op, const Origin &origin, const Attributes &attributes,
                           Operands results) {
  std::vector<Node> body = op.takeNodes();
  results.resize(std::min(results.size(), op.outputCount()));
  Values outputs = claimOutputs(op, body, results);
  outputs.resize(std::max(outputs.size(), op.outputCount()));
  body = concat(std::move(body), op.takeNodes());
  removeUnusedNodes(body, concat(outputs, tokensOf(body, results)));
  if (body.empty())
    return {results};

  const bool keepsAttributes =
      std::ranges::none_of(attributes | std::views::values, isTooLongToKeep);
  const bool hasHiddenOperands = op.hasSubgraph() || !keepsAttributes ||
                                 std::ranges::any_of(concat(op.operands(), results), isHidden);
  Node node{Composite{origin.opType, keepsAttributes ? Attributes(attributes) : Attributes(),
                      std::move(body), op.defaultOpset(), op.mayFold(), hasHiddenOperands},
            op.inputs(),
            outputs,
            {origin}};
  const auto folded = foldNode(node);
  if (!folded)
    return {results, std::move(node)};
  for (const auto &[output, tensor] : std::views::zip(outputs, *folded))
    if (tensor)
      replace(results, output, Value(output.name(), *tensor));
  return {results};
}

} // namespace modelc
