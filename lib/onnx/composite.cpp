#include "onnx/composite.h"

#include "interpreter/interpreter.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

bool defines(const std::vector<Node> &nodes, const Value &value) {
  return std::ranges::any_of(
      nodes, [&](const Node &node) { return std::ranges::contains(node.outputs, value); });
}

/// A copy whose elements are as well known as those of `value`.
Value duplicate(Builder &builder, const Value &value) {
  const std::optional<Exprs> known = knownElements(value);
  return known ? builder.fromElements(value.dtype(), value.shape(), *known) : builder.copy(value);
}

/// The results that the composite must define, by position, and then the new elements of sequences.
/// A tensor that is passed through is copied, so that it can take its new name.
Values claimOutputs(OpContext &op, const std::vector<Node> &body, Operands &results) {
  Values outputs(results.size());
  for (auto [i, result] : std::views::enumerate(results)) {
    if (!op.wantsOutput(i))
      result = Value();
    if (const auto *sequence = std::get_if<Sequence>(&result))
      std::ranges::copy_if(sequence->elements, std::back_inserter(outputs),
                           std::bind_front(defines, std::cref(body)));
    Value tensor = tensorOf(result);
    if (!tensor.defined() || tensor.constant())
      continue;
    if (!defines(body, tensor) || std::ranges::contains(outputs, tensor))
      result = tensor = duplicate(op, tensor);
    if (!tensor.constant())
      outputs[i] = tensor;
  }
  return outputs;
}

/// Later nodes may use the symbols that this one measured, even if it has no use for them itself.
Values tokensOf(const std::vector<Node> &body) {
  Values tokens;
  for (const Node &node : body)
    if (node.as<Measure>())
      tokens.push_back(node.outputs[0]);
  return tokens;
}

void replace(Operands &results, const Value &from, const Value &to) {
  for (Operand &result : results) {
    if (auto *sequence = std::get_if<Sequence>(&result))
      std::ranges::replace(sequence->elements, from, to);
    else if (tensorOf(result) == from)
      result = to;
  }
}

} // namespace

ImportedNode makeComposite(OpContext &op, const Origin &origin, const Attributes &attributes,
                           Operands results) {
  std::vector<Node> body = op.takeNodes();
  results.resize(std::min(results.size(), op.outputCount()));
  Values outputs = claimOutputs(op, body, results);
  outputs.resize(std::max(outputs.size(), op.outputCount()));
  body = joined(std::move(body), op.takeNodes());
  removeUnusedNodes(body, joined(outputs, tokensOf(body)));
  if (body.empty())
    return {results};

  const bool hasHiddenOperands =
      op.hasSubgraph() || std::ranges::any_of(joined(op.operands(), results), isSequence);
  Node node{Composite{origin.opType, attributes, std::move(body), op.defaultOpset(), op.mayFold(),
                      hasHiddenOperands},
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
