// FlexAttention: attention whose scores and probabilities pass through subgraphs.
#include "ir/tensor/onnx_types.h"
#include "onnx/import/axes.h"
#include "onnx/import/control/branches.h"
#include "onnx/ops/standard/attention.h"
#include "onnx/ops/standard/inline_operator.h"

namespace modelc {
namespace {

/// `x` after the subgraph of this name, if the node has one.
Value modified(OpContext &op, std::string_view name, const Value &x) {
  if (!op.source().subgraphs.contains(name))
    return x;
  const Operands results =
      addSection(op, op.enclosing().importSection(op.subgraph(name), {x}, 0, true));
  const Value y = results.size() == 1 ? tensorOf(results[0]) : Value();
  op.require(y.defined() && y.dtype() == x.dtype(), "its {} must return one {} tensor", name,
             x.dtype());
  op.require(sameShape(y.shape(), x.shape()), "its {} must keep the shape {}, but returns {}", name,
             toString(x.shape()), toString(y.shape()));
  return y.shape() == x.shape() ? y : op.map(x.shape(), y);
}

Value importFlexAttention(OpContext &op) {
  const Value queries = op.inputOfRank(0, 4), keys = op.inputOfRank(1, 4);
  const Value values = op.inputOfRank(2, 4);
  const DType precision =
      toDType(op.attr("softmax_precision", toOnnxType(arithmeticType(queries.dtype()))));
  op.require(isFloat(precision), "softmax_precision cannot be {}", precision);

  const Value scores =
      op.convert(precision, attentionScores(op, queries, keys, op.findAttr<double>("scale")));
  const Value weights = inlineOperator(op, "Softmax", {modified(op, "score_mod", scores)});
  return op.convert(queries.dtype(), mixValues(op, modified(op, "prob_mod", weights), values));
}

} // namespace

Operators flexAttentionOperators() {
  return {{"ai.onnx.preview.FlexAttention", importFlexAttention}};
}

} // namespace modelc
