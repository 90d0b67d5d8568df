#include "onnx/ops/standard/inline_operator.h"

#include "onnx/import/operators.h"
#include "support/overloaded.h"

#include <ranges>

namespace modelc {

Values inlineOperatorOutputs(OpContext &op, const std::string &opType, const Values &inputs,
                             const Attributes &attributes, size_t outputCount, int64_t opset) {
  // Messages name the model's own node.
  const SourceNode node{.name = op.source().name,
                        .opType = op.source().opType,
                        .outputs = Strings(outputCount, "wanted"),
                        .attributes = attributes};
  const Opsets opsets{{{"", opset}}};
  OpContext inlined({.position = op.position()}, node, toOperands(inputs), opsets, op.enclosing());
  const Overloaded listed{[](const Value &result) { return Values{result}; },
                          [](const Values &results) { return results; },
                          [](const Operands &results) {
                            return results | std::views::transform(tensorOf) |
                                   std::ranges::to<Values>();
                          }};

  // The inlined operator borrows the node's builder, so it adds to the same list of primitives.
  std::swap<Builder>(op, inlined);
  Values results = std::visit([&](auto import) { return listed(import(inlined)); },
                              findOperator(opType, opset)->import);
  std::swap<Builder>(op, inlined);
  results.resize(outputCount);
  return results;
}

} // namespace modelc
