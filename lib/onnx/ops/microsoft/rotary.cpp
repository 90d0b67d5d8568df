#include "onnx/ops/microsoft/rotary.h"

#include "onnx/import/axes.h"
#include "onnx/ops/microsoft/families.h"
#include "onnx/ops/standard/attention.h"

namespace modelc::microsoft {
namespace {

enum Input : uint8_t { X, PositionIds, Cosines, Sines };

/// A token's position. The ids give either every token's position, or only the first one's.
Expr positionOf(OpContext &op, const Shape &heads, const Indices &at) {
  const Value ids = op.input(PositionIds);
  const Shape tokens = only(heads, {0, 2});
  const Expr id = ids.rank() == 2
                      ? op.inputOfShape(PositionIds, tokens, "list of positions")(only(at, {0, 2}))
                      : op.scalarInput(PositionIds) + cast(DType::Int64, at[2]);
  return op.checkedIndex(ids, id, op.input(Cosines).shape()[0], product(heads));
}

Value importRotaryEmbedding(OpContext &op) {
  op.require(!op.flag("is_packed_batching") && op.attr("scale", 1.0) == 1,
             "modelc does not implement is_packed_batching, or a scale other than 1");
  const Expr cached = op.inputOfRank(Cosines, 2).shape()[1];
  op.inputOfShape(Sines, op.input(Cosines).shape(), "table of sines");
  const int64_t stated = op.attr("rotary_embedding_dim", 0);
  const Expr width = stated == 0 ? 2 * cached : stated;
  op.require((width > 0) & equal(width, 2 * cached),
             "{} features cannot be rotated by tables of {} angles", width, cached);

  const bool isMerged = op.input(X).rank() == 3;
  Value x = op.inputOfRank(X, isMerged ? 3 : 4);
  if (isMerged) {
    const int64_t given = op.attr("num_heads", 0);
    const Expr heads = given == 0 && stated == 0 ? x.shape()[2] / width : given;
    op.require(heads.isConstant(), "the number of heads must be known when compiling");
    x = splitHeads(op, x, *heads.asInteger());
  }
  op.require(stated == 0 ? equal(width, x.shape()[3]) : width <= x.shape()[3],
             "it rotates {} features, but a head has {}", width, x.shape()[3]);
  const Rotation rotation{op.input(Cosines), op.input(Sines), op.flag("interleaved")};
  const Value y = op.map(x.shape(), [&](const Indices &at) {
    return rotation.apply(x, at, positionOf(op, x.shape(), at));
  });
  return isMerged ? mergeHeads(op, y) : y;
}

} // namespace

Expr Rotation::apply(const Value &x, const Indices &at, const Expr &position) const {
  const Expr &pairs = cosines.shape()[1];
  const Expr isTurned = at[3] < 2 * pairs;
  const Expr pair = isInterleaved ? at[3] / 2 : at[3] % pairs;
  const Expr side = isInterleaved ? at[3] % 2 : at[3] / pairs;
  const Expr partner = isInterleaved ? 2 * pair + 1 - side : pair + (1 - side) * pairs;
  const Expr across = widen(x(replaced(at, 3, partner))) * widen(sines({position, pair}));
  const Expr turned =
      widen(x(at)) * widen(cosines({position, pair})) + select(equal(side, 0), -across, across);
  return guarded(isTurned, cast(x.dtype(), turned), x(at));
}

ContribOperators rotaryOperators() {
  return {{{"com.microsoft.RotaryEmbedding", importRotaryEmbedding},
           {"input: T, position_ids: int64, cos_cache: T, sin_cache: T", "output",
            "interleaved?: int, is_packed_batching?: int, num_heads?: int, "
            "rotary_embedding_dim?: int, scale?: float",
            "T: float16 bfloat16 float"}}};
}

} // namespace modelc::microsoft
