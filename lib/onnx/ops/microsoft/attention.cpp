// The attention operators of ONNX Runtime's transformer optimizer and of its quantizer.
#include "onnx/ops/standard/attention.h"

#include "onnx/import/axes.h"
#include "onnx/import/broadcast.h"
#include "onnx/ops/microsoft/families.h"
#include "onnx/ops/microsoft/integer_products.h"
#include "onnx/ops/standard/inline_operator.h"
#include "onnx/ops/standard/matmul.h"
#include "onnx/ops/standard/slicing.h"
#include "support/text.h"

#include <limits>

namespace modelc::microsoft {
namespace {

/// Each is [batch, head, position, feature].
struct Heads {
  Value queries, keys, values;
};

void refuseIf(bool isAsked, std::string_view what) {
  if (isAsked)
    throw modelError("modelc does not implement {}", what)
        .withNote("use the model as it was before ONNX Runtime optimized it");
}

/// Whether the mask keeps the score `at` of [batch, head, query, key].
Expr isKept(OpContext &op, size_t input, const Shape &scores, const Indices &at) {
  const Value mask = op.inputOfRankAtLeast(input, 1);
  const Expr &batch = scores[0];
  refuseIf(mask.rank() > 3, "a mask of rank 4 or more");
  if (mask.rank() == 2 && mask.shape()[1].is(1)) // It would shift a whole row, to no effect.
    return true;
  if (mask.rank() > 1) {
    const Axes axes = mask.rank() == 2 ? Axes{0, 3} : Axes{0, 2, 3};
    return op.inputOfShape(input, only(scores, axes), "mask")(only(at, axes)) > 0;
  }
  // Where the keys of each sample end, and then perhaps where they start.
  const Expr hasStarts = !equal(mask.size(), batch), key = cast(DType::Int32, at[3]);
  op.require(!hasStarts | equal(mask.size(), 2 * batch),
             "the mask '{}' must have one or two entries for each of {} samples, not {} in all",
             printable(mask.name()), batch, mask.size());
  const Expr isBeforeEnd = key < mask({at[0]});
  return hasStarts.is(0) ? isBeforeEnd
                         : isBeforeEnd & (key >= guarded(hasStarts, mask({batch + at[0]}), 0));
}

/// The scaled products with the bias and the masks. A causal mask aligns the last query with the
/// last key.
Value maskedScores(OpContext &op, const Heads &heads, size_t maskInput, const Value &bias) {
  const double scale = op.attr("scale", 0.0);
  const Value scores = attentionScores(op, heads.queries, heads.keys,
                                       scale == 0 ? std::nullopt : std::optional(scale));
  const Shape &shape = scores.shape();
  requireBroadcastsTo(op, bias, shape);
  return op.map(shape, [&](const Indices &at) {
    Expr added = cast(scores.dtype(), 0);
    if (op.hasInput(maskInput))
      added = select(isKept(op, maskInput, shape, at), added, op.attr("mask_filter_value", -1e4));
    if (op.flag("unidirectional"))
      added = select(at[3] <= at[2] + (shape[3] - shape[2]), added,
                     double{std::numeric_limits<float>::lowest()});
    if (bias.defined())
      added = added + widen(loadBroadcast(bias, shape, at, op.facts()));
    return added.isConstant() ? scores(at) : scores(at) + added;
  });
}

/// [batch, query, feature].
Value attend(OpContext &op, const Value &scores, const Value &values) {
  const Value weights = op.convert(values.dtype(), inlineOperator(op, "Softmax", {scores}));
  return mergeHeads(op, op.convert(values.dtype(), mixValues(op, weights, values)));
}

/// The part of Attention and QAttention that follows the product with the weights. The past and the
/// present hold keys and values, stacked.
Values attendToSelf(OpContext &op, const Value &projected, size_t maskInput, const Value &past,
                    const Value &bias) {
  refuseIf(op.flag("do_rotary"), "do_rotary");
  refuseIf(op.flag("past_present_share_buffer"), "past_present_share_buffer");
  const Expr &total = projected.shape()[2];
  const Shape widths = op.findAttr<Ints>("qkv_hidden_sizes")
                           ? toShape(op.attr("qkv_hidden_sizes", Ints(3)))
                           : Shape(3, total / 3);
  op.require((min(min(widths[0], widths[1]), widths[2]) >= 0) &
                 equal(widths[0] + widths[1] + widths[2], total),
             "the weights have {} columns, which are not queries, keys and values of widths {}",
             total, toString(widths));
  const int64_t count = op.attr<int64_t>("num_heads");
  Heads heads{splitHeads(op, projected, count, 0, widths[0]),
              splitHeads(op, projected, count, widths[0], widths[1]),
              splitHeads(op, projected, count, widths[0] + widths[1], widths[2])};

  Value present;
  if (past.defined() || op.wantsOutput(1)) {
    op.require(equal(widths[1], widths[2]),
               "keys and values must be equally wide to have a past or a present");
    const Shape shape = concat({2}, heads.keys.shape());
    present = op.map(shape, [&](const Indices &at) {
      return projected({at[1], at[3], widths[0] + at[0] * widths[1] + at[2] * shape[4] + at[4]});
    });
  }
  if (past.defined()) {
    present = concatenate(op, {past, present}, 3);
    heads.keys = sliceAt(op, present, 0, 0);
    heads.values = sliceAt(op, present, 0, 1);
  }
  return {attend(op, maskedScores(op, heads, maskInput, bias), heads.values), present};
}

Values importAttention(OpContext &op) {
  enum Input : uint8_t { X, Weights, Bias, Mask, Past, AttentionBias, PastLength };
  refuseIf(op.hasInput(PastLength), "the input past_sequence_length");
  const Value x = op.inputOfRank(X, 3);
  const Value products = multiplyMatrices(op, x, op.inputOfRank(Weights, 2));
  const Value bias = op.inputOfShape(Bias, {products.shape()[2]}, "bias");
  const Value sums = bias.defined() ? inlineOperator(op, "Add", {products, bias}) : products;
  return attendToSelf(op, op.convert(x.dtype(), sums), Mask, op.input(Past),
                      op.input(AttentionBias));
}

Values importQAttention(OpContext &op) {
  enum Input : uint8_t { X, W, Bias, XScale, WScale, Mask, XZeroPoint, WZeroPoint, Past };
  op.scalarInput(XScale);
  if (op.hasInput(XZeroPoint))
    op.scalarInput(XZeroPoint);
  const Quantized x{op.inputOfRank(X, 3), op.input(XScale), op.input(XZeroPoint)};
  const Quantized weights{op.inputOfRank(W, 2), op.input(WScale), op.input(WZeroPoint)};
  const Value bias = op.inputOfShape(Bias, {weights.integers.shape()[1]}, "bias");
  const Value projected = op.convert(bias.dtype(), multiplyQuantized(op, x, weights, bias));
  return attendToSelf(op, projected, Mask, op.input(Past), {});
}

class MultiHeadAttention {
public:
  explicit MultiHeadAttention(OpContext &op) : op(op), headCount(op.attr<int64_t>("num_heads")) {}

  Values run() {
    refuseIf(op.hasInput(PastLength) || op.hasInput(CacheIndirection),
             "the inputs past_sequence_length and cache_indirection");
    Heads heads = withBias(givenHeads());
    const Expr queryCount = heads.queries.shape()[2], keyCount = heads.keys.shape()[2];
    // ONNX Runtime's targets disagree on how other lengths line up.
    op.require(!op.flag("unidirectional") | equal(queryCount, keyCount) | (queryCount <= 1),
               "unidirectional needs as many new keys as queries, but there are {} and {}",
               keyCount, queryCount);
    op.require(op.hasInput(PastKey) == op.hasInput(PastValue),
               "it needs both past_key and past_value, or neither");
    if (op.hasInput(PastKey)) {
      heads.keys = concatenate(op, {op.input(PastKey), heads.keys}, 2);
      heads.values = concatenate(op, {op.input(PastValue), heads.values}, 2);
    }
    const Value scores = maskedScores(op, heads, Mask, op.input(AttentionBias));
    return {attend(op, scores, heads.values), heads.keys, heads.values,
            op.convert(heads.queries.dtype(), scores)};
  }

private:
  enum Input : uint8_t {
    Query,
    Key,
    Val,
    Bias,
    Mask,
    AttentionBias,
    PastKey,
    PastValue,
    PastLength,
    CacheIndirection
  };

  /// Keys and values that were projected in an earlier run are already split into heads.
  bool hasCachedKeys() const { return op.hasInput(Key) && op.input(Key).rank() == 4; }

  /// One of the `count` parts of [batch, position, head, part, feature].
  Value unpacked(Input input, int64_t count, int64_t part) {
    const Shape shape = op.inputOfRank(input, 5).shape();
    const Value packed =
        op.inputOfShape(input, {shape[0], shape[1], headCount, count, shape[4]}, "packed input");
    return transposed(op, sliceAt(op, packed, 3, part), {0, 2, 1, 3});
  }

  Value headsOf(Input input) {
    if (input == Query || !hasCachedKeys())
      return splitHeads(op, op.inputOfRank(input, 3), headCount);
    return op.inputOfShape(input, replaced(op.inputOfRank(input, 4).shape(), 1, headCount),
                           "input");
  }

  Heads givenHeads() {
    op.require(op.hasInput(Key) || !op.hasInput(Val), "it has values, but no keys");
    if (!op.hasInput(Key))
      return {unpacked(Query, 3, 0), unpacked(Query, 3, 1), unpacked(Query, 3, 2)};
    if (!op.hasInput(Val))
      return {headsOf(Query), unpacked(Key, 2, 0), unpacked(Key, 2, 1)};
    return {headsOf(Query), headsOf(Key), headsOf(Val)};
  }

  /// Cached keys and values have their bias already.
  Heads withBias(const Heads &heads) {
    if (!op.hasInput(Bias))
      return heads;
    const auto width = [&](const Value &x) { return headCount * x.shape()[3]; };
    const Expr firstKey = width(heads.queries), firstValue = firstKey + width(heads.keys);
    const Value bias = op.inputOfShape(Bias, {firstValue + width(heads.values)}, "bias");
    const auto biased = [&](const Value &x, const Expr &first) {
      return op.map(x.shape(), [&](const Indices &at) {
        return cast(x.dtype(), widen(x(at)) + widen(bias({first + at[1] * x.shape()[3] + at[3]})));
      });
    };
    if (hasCachedKeys())
      return {biased(heads.queries, 0), heads.keys, heads.values};
    return {biased(heads.queries, 0), biased(heads.keys, firstKey),
            biased(heads.values, firstValue)};
  }

  OpContext &op;
  int64_t headCount;
};

Values importMultiHeadAttention(OpContext &op) { return MultiHeadAttention(op).run(); }

} // namespace

ContribOperators attentionOperators() {
  constexpr std::string_view floats = "T: float16 bfloat16 float";
  return {
      {{"com.microsoft.Attention", importAttention},
       {"input: T, weights: T, bias?: T, mask_index?: int32, past?: T, attention_bias?: T, "
        "past_sequence_length?: int32",
        "output, present?",
        "do_rotary?: int, mask_filter_value?: float, num_heads: int, "
        "past_present_share_buffer?: int, qkv_hidden_sizes?: ints, rotary_embedding_dim?: int, "
        "scale?: float, unidirectional?: int",
        floats}},
      {{"com.microsoft.MultiHeadAttention", importMultiHeadAttention},
       {"query: T, key?: T, value?: T, bias?: T, key_padding_mask?: int32, attention_bias?: T, "
        "past_key?: T, past_value?: T, past_sequence_length?: int32, cache_indirection?: int32",
        "output, present_key?, present_value?, qk?",
        "mask_filter_value?: float, num_heads: int, scale?: float, unidirectional?: int", floats}},
      {{"com.microsoft.QAttention", importQAttention},
       {"input: QX, weight: QW, bias: T, input_scale: T, weight_scale: T, mask_index?: int32, "
        "input_zero_point?: QX, weight_zero_point?: QW, past?: T",
        "output, present?",
        "do_rotary?: int, mask_filter_value?: float, num_heads: int, "
        "past_present_share_buffer?: int, scale?: float, unidirectional?: int",
        "QX: int8 uint8, QW: int8 uint8, T: float16 float"}},
  };
}

} // namespace modelc::microsoft
