// A decoder's self-attention with its key/value cache, as onnxruntime-genai's builder writes it.
// Tensors are [batch, head, position, feature].
#include "onnx/import/axes.h"
#include "onnx/import/broadcast.h"
#include "onnx/ops/microsoft/families.h"
#include "onnx/ops/microsoft/rotary.h"
#include "onnx/ops/standard/attention.h"
#include "onnx/ops/standard/inline_operator.h"
#include "onnx/ops/standard/rows.h"
#include "onnx/ops/standard/slicing.h"

namespace modelc::microsoft {
namespace {

enum Input : uint8_t {
  Query,
  Key,
  Val,
  PastKey,
  PastValue,
  LastPositions,
  TotalLength,
  Cosines,
  Sines,
  PositionIds,
  Bias,
  Sinks,
  KeyScale,
  ValueScale,
  QueryNorm,
  KeyNorm,
  QueryLengths,
};

class GroupQueryAttention {
public:
  explicit GroupQueryAttention(OpContext &op)
      : op(op), batch(op.inputOfRank(Query, 3).shape()[0]), tokens(op.input(Query).shape()[1]),
        window(op.attr("local_window_size", -1)), total(op.scalarIndex(TotalLength)) {
    refuseUnimplemented();
    splitOperands();
    checkCache();
    checkRotation();
    const Value lastPositions = op.input(LastPositions);
    op.require(equal(lastPositions.size(), batch), "seqlens_k has {} entries for a batch of {}",
               lastPositions.size(), batch);
    const std::string problem = fmt::format(
        "{}: the mask of a sample is all zeros, or seqlens_k is not below total_sequence_length",
        describe(op.source()));
    lengths = op.map({batch}, [&](const Indices &at) {
      const Expr last = lastPositions(unflatten(at[0], lastPositions.shape()));
      return cast(DType::Int32, checked(last, total, problem) + 1);
    });
  }

  Values build() {
    const Value allKeys = appended(PastKey, rotated(keys)), allValues = appended(PastValue, values);
    const Value turned = op.flag("do_rotary") ? op.map(queries.shape(), rotated(queries)) : queries;
    const double scale = op.attr("scale", 0.0);
    const Value scores = attentionScores(op, turned, inUse(allKeys),
                                         scale == 0 ? std::nullopt : std::optional(scale));
    const Value mixed = mixValues(op, weightsOf(masked(softcapped(op, scores))), inUse(allValues));
    return {mergeHeads(op, op.convert(queries.dtype(), mixed)), present(allKeys),
            present(allValues)};
  }

private:
  void refuseUnimplemented() {
    op.require(!op.hasInput(KeyScale) && !op.hasInput(ValueScale),
               "a quantized key/value cache is unsupported");
    op.require(!op.hasInput(QueryLengths), "query_seqlens is unsupported");
    op.require(!op.flag("qk_output") && !op.wantsOutput(3), "output_qk is unsupported");
    op.require(window == -1 || (window > 0 && op.flag("causal", true)),
               "local_window_size cannot be {}", window);
  }

  void splitOperands() {
    const int64_t heads = op.attr<int64_t>("num_heads"), shared = op.attr<int64_t>("kv_num_heads");
    op.require(shared > 0 && heads >= shared && heads <= largestExtent,
               "num_heads and kv_num_heads cannot be {} and {}", heads, shared);
    op.require(op.hasInput(Key) == op.hasInput(Val), "it needs both key and value, or neither");
    const Value x = op.input(Query);
    const int64_t parts = op.hasInput(Key) ? heads : heads + (2 * shared);
    op.require(equal(x.shape()[2] % parts, 0), "{} heads do not divide {} features", parts,
               x.shape()[2]);
    const Expr size = x.shape()[2] / parts, width = shared * size;
    queries = normalized(splitHeads(op, x, heads, 0, heads * size), QueryNorm, "q_norm_epsilon");
    const auto part = [&](Input input, const Expr &first) {
      return op.hasInput(input)
                 ? splitHeads(op, op.inputOfShape(input, {batch, tokens, width}, "input"), shared)
                 : splitHeads(op, x, shared, first, width);
    };
    keys = normalized(part(Key, heads * size), KeyNorm, "k_norm_epsilon");
    values = part(Val, heads * size + width);
  }

  Value normalized(const Value &x, Input scale, std::string_view epsilon) {
    if (!op.hasInput(scale))
      return x;
    return inlineOperator(op, "RMSNormalization",
                          {x, op.inputOfShape(scale, {x.shape()[3]}, "scale")},
                          {{"epsilon", op.attr(epsilon, op.attr("qk_norm_epsilon", 1e-6))}});
  }

  /// A cache is either as long as the tokens so far, or a buffer with room to spare.
  void checkCache() {
    op.require(op.hasInput(PastKey) == op.hasInput(PastValue),
               "it needs both past_key and past_value, or neither");
    past = op.hasInput(PastKey) ? op.inputOfRank(PastKey, 4).shape()[2] : 0;
    for (const Input cache : {PastKey, PastValue})
      op.inputOfShape(cache, replaced(keys.shape(), 2, past), "cache");
    const bool grows = op.isState(PastKey) && !past.isConstant();
    const bool isFixed = op.isState(PastKey) && !grows;
    // A state is not the caller's to size, so it keeps the tokens that have left the window too.
    evicts = op.flag("sliding_window_cache") && !grows;
    op.require((tokens > 0) & (tokens <= total),
               "the new tokens, {}, must number from 1 to the total, {}", tokens, total);
    if (evicts)
      op.require((past >= window) & (window > 0),
                 "a sliding cache of {} positions cannot hold a window of {}", past, window);
    else if (isFixed)
      op.require(total <= past, "the total of tokens, {}, does not fit a cache of {} positions",
                 total, past);
    else
      op.require(equal(total, past + tokens) | (grows ? Expr(false) : total <= past),
                 "the mask's length, {}, must be the cache's, {}, plus the new tokens, {}", total,
                 past, tokens);
    added = grows || evicts ? tokens : isFixed ? 0 : max(total - past, 0);
    // Attention is fused only if the data does not decide the number of keys.
    visible = grows || evicts ? past + tokens : isFixed && total.isMeasured() ? past : total;
  }

  void checkRotation() {
    if (!op.flag("do_rotary"))
      return;
    op.require(op.hasInput(Cosines) && op.hasInput(Sines),
               "do_rotary needs cos_cache and sin_cache");
    const Shape table = op.inputOfRank(Cosines, 2).shape();
    op.inputOfShape(Sines, table, "table of sines");
    op.require((table[1] > 0) & (2 * table[1] <= keys.shape()[3]),
               "a head of {} features cannot be rotated by {} angles", keys.shape()[3], table[1]);
    if (op.hasInput(PositionIds))
      op.inputOfShape(PositionIds, {batch, tokens}, "list of positions");
    else
      op.require(total <= table[0],
                 "the total of tokens, {}, is more than the {} positions that the model has", total,
                 table[0]);
  }

  /// How many tokens a sample has, with the new ones and without padding.
  Expr lengthOf(const Expr &sample) const { return cast(DType::Index, lengths({sample})); }
  /// The position of its first new token. A prompt is padded on the right.
  Expr startOf(const Expr &sample) const { return max(lengthOf(sample) - tokens, 0); }
  /// How many of the first `length` tokens the cache holds. A sliding one evicts them in bunches.
  Expr heldOf(const Expr &length) const {
    const Expr bunch = max(past - window + 1, 1);
    return evicts ? length - bunch * ceilDiv(max(length - past, 0), bunch) : length;
  }
  /// How many of a sample's tokens had been evicted before this run.
  Expr evictedOf(const Expr &sample) const { return startOf(sample) - heldOf(startOf(sample)); }

  Builder::Element rotated(const Value &x) {
    if (!op.flag("do_rotary"))
      return x;
    const Rotation rotation{op.input(Cosines), op.input(Sines), op.flag("rotary_interleaved")};
    return [this, x, rotation](const Indices &at) {
      const Value ids = op.input(PositionIds);
      if (!ids.defined())
        return rotation.apply(x, at, startOf(at[0]) + at[2]);
      // Of a first prompt, ONNX Runtime reads only the first position.
      const Expr id = select(equal(total, tokens), ids({0, 0}) + cast(DType::Int64, at[2]),
                             ids({at[0], at[2]}));
      return rotation.apply(x, at, op.checkedIndex(ids, id, rotation.cosines.shape()[0], x.size()));
    };
  }

  /// The cache, lengthened if need be, with the new tokens behind each sample's earlier ones.
  Value appended(Input cache, const Builder::Element &update) {
    const Value room = op.map(replaced(keys.shape(), 2, added),
                              [&](const Indices &) { return cast(keys.dtype(), 0); });
    const Value base = op.hasInput(cache) ? concatenate(op, {op.input(cache), room}, 2) : room;
    return op.scatter(
        base, keys.shape(), {}, std::nullopt, [&](const Indices &at, const Indices &) {
          return Builder::Update{replaced(at, 2, heldOf(startOf(at[0])) + at[2]), update(at)};
        });
  }

  Value inUse(const Value &cache) { return op.map(replaced(keys.shape(), 2, visible), cache); }

  Value present(const Value &cache) {
    if (!evicts)
      return cache;
    return op.map(replaced(keys.shape(), 2, past), [&](const Indices &at) {
      const Expr length = lengthOf(at[0]), first = length - heldOf(length) - evictedOf(at[0]);
      return guarded(at[2] < heldOf(length), cache(replaced(at, 2, first + at[2])), 0);
    });
  }

  Value masked(const Value &scores) {
    const Value bias = op.input(Bias);
    const Shape biased = replaced(scores.shape(), 3, bias.defined() ? bias.shape().back() : total);
    requireBroadcastsTo(op, bias, biased);
    op.require(biased[3] >= total, "attention_bias covers {} keys, not {}", biased[3], total);
    return op.map(scores.shape(), [&](const Indices &at) {
      const Expr key = at[3] + evictedOf(at[0]), length = lengthOf(at[0]);
      // A row of padding sees what the last token sees, so that it stays finite.
      const Expr end = op.flag("causal", true) ? min(startOf(at[0]) + at[2] + 1, length) : length;
      const Expr isSeen = (key < end) & (window > 0 ? key >= end - window : true);
      if (!bias.defined())
        return select(isSeen, scores(at), minusInfinity);
      const Expr term = loadBroadcast(bias, biased, replaced(at, 3, key), op.facts());
      return select(isSeen, scores(at) + widen(guarded(key < total, term, 0)), minusInfinity);
    });
  }

  /// A sink is one more score in each row, which takes a share of the weight but has no value.
  Value weightsOf(const Value &scores) {
    const Value sinks = op.inputOfShape(Sinks, {scores.shape()[1]}, "list of sinks");
    if (!sinks.defined() && op.attr("smooth_softmax", 0) != 1)
      return inlineOperator(op, "Softmax", {scores});
    const Rows rows(scores.shape(), {3});
    const Value peaks = rows.reduce(op, Op::Max, scores);
    const auto sink = [&](const Indices &at) {
      return sinks.defined() ? widen(sinks({at[1]})) : cast(scores.dtype(), 0);
    };
    const auto weight = [&](const Expr &score, const Indices &at) {
      return exp(score - max(peaks(rows.rowOf(at)), sink(at)));
    };
    const Value sums =
        rows.reduce(op, Op::Add, [&](const Indices &at) { return weight(scores(at), at); });
    return op.map(scores.shape(), [&](const Indices &at) {
      return weight(scores(at), at) / (sums(rows.rowOf(at)) + weight(sink(at), at));
    });
  }

  OpContext &op;
  Expr batch;
  /// How many are new.
  Expr tokens;
  /// How many keys a query sees, with its own; -1 for all.
  int64_t window;
  /// The length of the longest sample, with the new tokens.
  Expr total;
  Value queries, keys, values;
  /// The positions that the cache comes with, those that it gains, and those that may be in use.
  Expr past, added, visible;
  bool evicts = false;
  Value lengths;
};

Values importGroupQueryAttention(OpContext &op) { return GroupQueryAttention(op).build(); }

} // namespace

ContribOperators groupQueryOperators() {
  return {{{"com.microsoft.GroupQueryAttention", importGroupQueryAttention},
           {"query: T, key?: T, value?: T, past_key?: T, past_value?: T, seqlens_k: int32, "
            "total_sequence_length: int32, cos_cache?: T, sin_cache?: T, position_ids?: int64, "
            "attention_bias?: T, head_sink?: T, k_scale?: float, v_scale?: float, "
            "q_norm_weight?: T, k_norm_weight?: T, query_seqlens?: int32",
            "output, present_key?, present_value?, output_qk?",
            "causal?: int, do_rotary?: int, k_norm_epsilon?: float, k_quant_type?: string, "
            "kv_cache_bit_width?: int, kv_num_heads: int, local_window_size?: int, num_heads: int, "
            "q_norm_epsilon?: float, qk_norm_epsilon?: float, qk_output?: int, "
            "rotary_interleaved?: int, scale?: float, sliding_window_cache?: int, "
            "smooth_softmax?: int, softcap?: float, v_quant_type?: string",
            "T: float16 bfloat16 float"}}};
}

} // namespace modelc::microsoft
