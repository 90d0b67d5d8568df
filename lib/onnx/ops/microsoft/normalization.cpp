// Layer normalizations, with the sums that come before them in a transformer.
#include "onnx/import/axes.h"
#include "onnx/import/broadcast.h"
#include "onnx/ops/microsoft/families.h"
#include "onnx/ops/standard/formulas.h"
#include "onnx/ops/standard/inline_operator.h"

namespace modelc::microsoft {
namespace {

/// These operators have a different default epsilon from LayerNormalization.
Attributes epsilonOf(const OpContext &op) { return {{"epsilon", op.attr("epsilon", 1e-12)}}; }

/// The input, the skip connection and the bias, not yet rounded to a half type.
Value skipSum(OpContext &op, size_t biasInput) {
  const Value x = op.inputOfRankAtLeast(0, 2), skip = op.input(1);
  const Value bias = op.inputOfShape(biasInput, {x.shape().back()}, "bias");
  requireBroadcastsTo(op, skip, x.shape());
  return op.map(x.shape(), [&](const Indices &at) {
    const Expr sum = widen(x(at)) + widen(loadBroadcast(skip, x.shape(), at, op.facts()));
    return bias.defined() ? sum + widen(bias({at.back()})) : sum;
  });
}

Values importSkipLayerNormalization(OpContext &op) {
  const Value sum = skipSum(op, 4);
  const Shape row{sum.shape().back()};
  const Values inputs{sum, op.inputOfShape(2, row, "scale"), op.inputOfShape(3, row, "shift")};
  return concat(inlineOperatorOutputs(op, "LayerNormalization", inputs, epsilonOf(op), 3),
                {op.convert(op.input(0).dtype(), sum)});
}

Values importSkipSimplifiedLayerNormalization(OpContext &op) {
  const Value sum = skipSum(op, 3), scale = op.inputOfShape(2, {sum.shape().back()}, "scale");
  const Values results =
      inlineOperatorOutputs(op, "RMSNormalization", {sum, scale}, epsilonOf(op), 2);
  // No mean is subtracted.
  const Value mean =
      op.map(results[1].shape(), [](const Indices &) { return cast(DType::Float32, 0); });
  return {results[0], mean, results[1], op.convert(op.input(0).dtype(), sum)};
}

/// The inputs that EmbedLayerNormalization and its quantized form share.
enum Input : uint8_t { Ids, SegmentIds, Words, Positions, Segments, Gamma, Beta, Mask };

/// How many tokens of each sample the mask keeps; 0 if there is no mask.
Value tokenCounts(OpContext &op, const Shape &tokens) {
  const Value mask = op.inputOfShape(Mask, tokens, "mask");
  if (!mask.defined())
    return op.map({tokens[0]}, [](const Indices &) { return cast(DType::Int32, 0); });
  return op.reduce(Op::Add, {tokens[0]}, {tokens[1]}, [&](const Indices &at, const Indices &k) {
    return cast(DType::Int32, equal(mask({at[0], k[0]}), 1));
  });
}

/// `real` gives the tables, Gamma and Beta as floats. `positionIds` may be undefined.
Values embed(OpContext &op, const std::function<Value(Input)> &real, const Value &positionIds) {
  const Shape tokens = op.inputOfRank(Ids, 2).shape();
  const Expr width = op.inputOfRank(Words, 2).shape()[1];
  op.require(op.hasInput(SegmentIds) == op.hasInput(Segments),
             "it needs both segment_ids and segment_embedding, or neither");
  op.inputOfShape(SegmentIds, tokens, "list of segments");
  requireBroadcastsTo(op, positionIds, tokens);
  if (!positionIds.defined())
    op.require(tokens[1] <= op.inputOfRank(Positions, 2).shape()[0],
               "a sequence of {} tokens is longer than the {} positions that have an embedding",
               tokens[1], op.input(Positions).shape()[0]);

  std::vector<std::pair<Value, Value>> lookups; // A table, and the rows to take from it.
  for (const auto &[table, ids] :
       {std::pair(Words, op.input(Ids)), std::pair(Positions, positionIds),
        std::pair(Segments, op.input(SegmentIds))}) {
    if (!op.hasInput(table))
      continue;
    op.inputOfShape(table, {op.inputOfRank(table, 2).shape()[0], width}, "embedding");
    lookups.emplace_back(real(table), ids);
  }
  const Value sum = op.map(concat(tokens, {width}), [&](const Indices &at) {
    Exprs terms;
    for (const auto &[table, ids] : lookups) {
      const Expr row = ids.defined()
                           ? op.checkedIndex(ids, loadBroadcast(ids, tokens, at, op.facts()),
                                             table.shape()[0], product(tokens))
                           : at[1];
      terms.push_back(widen(table({row, at[2]})));
    }
    return combine(Op::Add, terms);
  });

  op.inputOfShape(Gamma, {width}, "scale");
  op.inputOfShape(Beta, {width}, "shift");
  const Value y =
      inlineOperator(op, "LayerNormalization", {sum, real(Gamma), real(Beta)}, epsilonOf(op));
  return {y, tokenCounts(op, tokens), op.convert(y.dtype(), sum)};
}

Values importEmbedLayerNormalization(OpContext &op) {
  return embed(op, [&](Input input) { return op.input(input); }, op.input(Mask + 1));
}

/// After the shared inputs come the scales of Words to Beta, and then their zero points.
Values importQEmbedLayerNormalization(OpContext &op) {
  constexpr size_t scales = Mask + 1, zeroPoints = scales + (Mask - Words);
  const auto dequantized = [&](Input input) {
    const size_t scale = scales + (input - Words), zeroPoint = zeroPoints + (input - Words);
    op.require(op.hasInput(scale) && op.hasInput(zeroPoint),
               "segment_embedding needs a scale and a zero point");
    op.scalarInput(scale);
    op.scalarInput(zeroPoint);
    return inlineOperator(op, "DequantizeLinear",
                          {op.input(input), op.input(scale), op.input(zeroPoint)});
  };
  return embed(op, dequantized, {});
}

} // namespace

ContribOperators normalizationOperators() {
  constexpr std::string_view rowAttributes = "axis?: int, epsilon?: float, stash_type?: int";
  constexpr std::string_view twoFloats =
      "T: float16 bfloat16 float double, V: float16 bfloat16 float double";
  constexpr std::string_view floats = "T: float16 bfloat16 float";
  constexpr std::string_view skipOutputs = "output, mean?, inv_std_var?, input_skip_bias_sum?";
  return {
      // The optimizer writes these two into the default domain, at any opset.
      {aliasOf("LayerNormalization", "LayerNormalization"),
       {"X: T, Scale: V, B?: V", "Y, Mean?, InvStdDev?", rowAttributes, twoFloats}},
      {aliasOf("RMSNormalization", "SimplifiedLayerNormalization"),
       {"X: T, scale: V", "Y, inv_std_var?", rowAttributes, twoFloats}},

      {{"com.microsoft.EmbedLayerNormalization", importEmbedLayerNormalization},
       {"input_ids: int32, segment_ids?: int32, word_embedding: T, position_embedding: T, "
        "segment_embedding?: T, gamma: T, beta: T, mask?: int32, position_ids?: int32",
        "output, mask_index?, embedding_sum?", "epsilon?: float, mask_index_type?: int", floats}},
      {{"com.microsoft.QEmbedLayerNormalization", importQEmbedLayerNormalization},
       {"input_ids: int32, segment_ids?: int32, word_embedding_quant: Q, "
        "position_embedding_quant: Q, segment_embedding?: Q, gamma_quant: Q, beta_quant: Q, "
        "mask?: int32, word_embedding_scale: float, position_embedding_scale: float, "
        "segment_embedding_scale?: float, gamma_scale: float, beta_scale: float, "
        "word_embedding_zero_point: Q, position_embedding_zero_point: Q, "
        "segment_embedding_zero_point?: Q, gamma_zero_point: Q, beta_zero_point: Q",
        "layernorm_out, mask_index_out", "epsilon?: float", "Q: int8 uint8"}},
      {{"com.microsoft.SkipLayerNormalization", importSkipLayerNormalization},
       {"input: T, skip: T, gamma: T, beta?: T, bias?: T", skipOutputs, "epsilon?: float", floats}},
      {{"com.microsoft.SkipSimplifiedLayerNormalization", importSkipSimplifiedLayerNormalization},
       {"input: T, skip: T, gamma: T, bias?: T", skipOutputs, "epsilon?: float", floats}},
  };
}

} // namespace modelc::microsoft
