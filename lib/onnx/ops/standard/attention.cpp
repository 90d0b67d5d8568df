#include "onnx/ops/standard/attention.h"

#include "ir/tensor/onnx_types.h"
#include "onnx/import/axes.h"
#include "onnx/import/broadcast.h"
#include "onnx/ops/standard/inline_operator.h"
#include "onnx/ops/standard/rows.h"
#include "onnx/ops/standard/slicing.h"

namespace modelc {
namespace {

enum Input : uint8_t { Query, Key, Val, Mask, PastKey, PastValue, KeyCounts };

/// Checks that the heads of `shared`, the keys or the values, can be shared among those of `shape`
/// (grouped-query attention).
void requireServes(OpContext &op, const Value &shared, const Shape &shape, std::string_view role) {
  const Expr &batch = shared.shape()[0], &heads = shared.shape()[1];
  op.require(batch.is(1) | equal(batch, shape[0]),
             "the queries have a batch of {}, but the {} have one of {}", shape[0], role, batch);
  op.require(equal(heads, shape[1]) | ((heads > 0) & equal(shape[1] % max(heads, 1), 0)),
             "{} heads of queries cannot share {} heads of {}", shape[1], heads, role);
}

/// The batch and head of `shared` that serve the element `at` of a tensor of `shape`.
Indices servingHead(const Value &shared, const Shape &shape, const Indices &at) {
  const Expr &heads = shared.shape()[1];
  const Expr groupSize = heads == shape[1] ? 1 : max(shape[1] / max(heads, 1), 1);
  return {shared.shape()[0].is(1) ? 0 : at[0], at[1] / groupSize};
}

Value headsOf(OpContext &op, Input input, std::string_view headCount) {
  if (op.input(Query).rank() != 3)
    return op.inputOfRank(input, 4);
  return splitHeads(op, op.inputOfRank(input, 3), op.attr<int64_t>(headCount));
}

Value afterPast(OpContext &op, Input past, const Value &current) {
  return op.hasInput(past) ? concatenate(op, {op.input(past), current}, 2) : current;
}

/// What the mask adds to the score `at`. From opset 24, it may stop short of the last keys.
Expr maskBias(OpContext &op, const Value &scores, const Indices &at) {
  const Value mask = op.input(Mask);
  const auto bias = [&](const Expr &element) {
    return element.dtype() == DType::Bool ? select(element, cast(scores.dtype(), 0), minusInfinity)
                                          : cast(scores.dtype(), element);
  };
  const bool isPadded = op.opset() >= 24 && mask.rank() > 0;
  const Shape covered =
      isPadded ? replaced(scores.shape(), 3, mask.shape().back()) : scores.shape();
  requireBroadcastsTo(op, mask, covered);
  const Expr isCovered = covered == scores.shape() ? true : at[3] < covered[3];
  return guarded(isCovered, bias(loadBroadcast(mask, covered, at, op.facts())), minusInfinity);
}

/// How many of a sample's keys precede its first query. With an external KV cache, the last query
/// aligns with the last key that is not padding, as in ONNX's corrected definition.
Expr pastCount(OpContext &op, const Expr &queryCount, const Expr &sample) {
  if (op.hasInput(PastKey))
    return op.input(PastKey).shape()[2];
  return op.hasInput(KeyCounts) ? cast(DType::Index, op.input(KeyCounts)({sample})) - queryCount
                                : 0;
}

Value masked(OpContext &op, const Value &scores) {
  const Shape &shape = scores.shape();
  const Value keyCounts = op.inputOfShape(KeyCounts, {shape[0]}, "list of lengths");
  return op.map(shape, [&](const Indices &at) {
    Expr isSeen = op.flag("is_causal") ? at[3] <= at[2] + pastCount(op, shape[2], at[0]) : true;
    if (keyCounts.defined())
      isSeen = isSeen & (at[3] < cast(DType::Index, keyCounts({at[0]})));
    const Expr score = op.hasInput(Mask) ? scores(at) + maskBias(op, scores, at) : scores(at);
    return select(isSeen, score, minusInfinity);
  });
}

/// A fully masked row gets the weights 0, where a plain softmax would give NaN.
Value weightsOf(OpContext &op, const Value &scores) {
  const DType type = op.input(Query).dtype();
  const DType precision = toDType(op.attr("softmax_precision", toOnnxType(type)));
  op.require(isFloat(precision), "softmax_precision cannot be {}", precision);
  const Value x = precision == type ? scores : op.convert(precision, scores);
  if (!op.hasInput(Mask) && !op.hasInput(KeyCounts))
    return op.convert(type, inlineOperator(op, "Softmax", {x}));
  const Rows rows(x.shape(), {3});
  const Value peaks = rows.reduce(op, Op::Max, [&](const Indices &at) { return widen(x(at)); });
  const auto weight = [&](const Indices &at) { return exp(widen(x(at)) - peaks(rows.rowOf(at))); };
  const Value sums = rows.reduce(op, Op::Add, weight);
  return op.map(x.shape(), [&](const Indices &at) {
    const Indices row = rows.rowOf(at);
    const Expr share = cast(x.dtype(), weight(at) * (1 / sums(row)));
    return select(equal(peaks(row), minusInfinity), 0, cast(type, share));
  });
}

Values importAttention(OpContext &op) {
  const Value queries = headsOf(op, Query, "q_num_heads");
  const Value keys = afterPast(op, PastKey, headsOf(op, Key, "kv_num_heads"));
  const Value values = afterPast(op, PastValue, headsOf(op, Val, "kv_num_heads"));

  Values stages{attentionScores(op, queries, keys, op.findAttr<double>("scale"))};
  stages.push_back(softcapped(op, stages.back()));
  stages.push_back(masked(op, stages.back()));
  stages.push_back(weightsOf(op, stages.back()));
  const int64_t shown = op.attr("qk_matmul_output_mode", 0);
  op.require(shown >= 0 && shown < std::ssize(stages), "qk_matmul_output_mode cannot be {}", shown);

  const Value mixed = op.convert(queries.dtype(), mixValues(op, stages.back(), values));
  return {op.input(Query).rank() == 3 ? mergeHeads(op, mixed) : mixed, keys, values,
          op.convert(queries.dtype(), stages[shown])};
}

} // namespace

Value splitHeads(OpContext &op, const Value &x, int64_t heads, const Expr &first,
                 const Expr &width) {
  op.require(heads > 0, "the number of heads must be positive, not {}", heads);
  op.require(equal(width % heads, 0), "{} heads do not divide {} features", heads, width);
  const Expr features = width / heads;
  return op.map({x.shape()[0], heads, x.shape()[1], features}, [&](const Indices &at) {
    return x({at[0], at[2], first + at[1] * features + at[3]});
  });
}

Value splitHeads(OpContext &op, const Value &x, int64_t heads) {
  return splitHeads(op, x, heads, 0, x.shape()[2]);
}

Value mergeHeads(OpContext &op, const Value &x) {
  const Shape &shape = x.shape();
  return op.reshape(transposed(op, x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Value attentionScores(OpContext &op, const Value &queries, const Value &keys,
                      std::optional<double> scale) {
  const Shape shape = replaced(queries.shape(), 3, keys.shape()[2]);
  const Expr &features = queries.shape()[3];
  requireServes(op, keys, shape, "keys");
  op.require(equal(features, keys.shape()[3]),
             "a head of queries has {} features, but one of keys has {}", features,
             keys.shape()[3]);
  const Value products = op.matMul(
      shape, {features},
      [&](const Indices &at, const Indices &k) { return queries(replaced(at, 3, k[0])); },
      [&](const Indices &at, const Indices &k) {
        return keys(concat(servingHead(keys, shape, at), {at[3], k[0]}));
      });
  const DType type = products.dtype();
  const Expr factor = scale ? cast(type, *scale) : 1 / sqrt(cast(type, features));
  return op.map(shape, [&](const Indices &at) { return products(at) * factor; });
}

Value softcapped(OpContext &op, const Value &scores) {
  const double cap = op.attr("softcap", 0.0);
  return cap == 0
             ? scores
             : op.pointwise({scores}, [&](const Exprs &in) { return tanh(in[0] / cap) * cap; });
}

Value mixValues(OpContext &op, const Value &weights, const Value &values) {
  const Shape shape = replaced(weights.shape(), 3, values.shape()[3]);
  const Expr &keyCount = weights.shape()[3];
  requireServes(op, values, shape, "values");
  op.require(equal(keyCount, values.shape()[2]), "there are {} keys, but {} values", keyCount,
             values.shape()[2]);
  return op.matMul(
      shape, {keyCount},
      [&](const Indices &at, const Indices &k) { return weights(replaced(at, 3, k[0])); },
      [&](const Indices &at, const Indices &k) {
        return cast(arithmeticType(weights.dtype()),
                    values(concat(servingHead(values, shape, at), {k[0], at[3]})));
      });
}

Operators attentionOperators() { return {{"Attention", importAttention}}; }

} // namespace modelc
