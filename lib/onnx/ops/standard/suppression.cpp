// NonMaxSuppression. Each trip of a loop picks one box for every image and class at once.
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/search.h"

#include <array>

namespace modelc {
namespace {

/// What a box covers along one axis.
struct Span {
  Expr low, high;
  Expr length() const { return high - low; }
};

using Box = std::array<Span, 2>;

Box boxAt(const OpContext &op, const Expr &image, const Expr &number) {
  const auto span = [&](int axis) {
    const Expr a = op.input(0)({image, number, axis}), b = op.input(0)({image, number, axis + 2});
    return op.flag("center_point_box") ? Span{a - b / 2, a + b / 2} : Span{min(a, b), max(a, b)};
  };
  return {span(0), span(1)};
}

Expr intersectionOverUnion(const Box &a, const Box &b) {
  const auto shared = [&](int axis) {
    return max(min(a[axis].high, b[axis].high) - max(a[axis].low, b[axis].low), 0);
  };
  const auto area = [](const Box &box) { return box[0].length() * box[1].length(); };
  const Expr intersection = shared(0) * shared(1);
  return select(intersection > 0, intersection / (area(a) + area(b) - intersection), 0);
}

/// For each image and class, the first of the remaining boxes with the top score, or else -1.
Value bestRemaining(OpContext &op, const Value &scores, const Value &remaining) {
  const auto body = [&](const Indices &group, const Indices &box) {
    const Expr best = variable("best", DType::Int64), top = variable("top", scores.dtype());
    const Expr score = scores(concat(group, box));
    const Expr wins = remaining(concat(group, box)) & ((best < 0) | (score > top));
    return std::vector{Accumulator{best, -1, select(wins, cast(DType::Int64, box[0]), best)},
                       Accumulator{top, 0, select(wins, score, top)}};
  };
  return op.reduce(take(scores.shape(), 2), {scores.shape()[2]}, body)[0];
}

/// The box of each [trip, image, class], or -1 once that class has none left.
Value pickBoxes(OpContext &op, const Value &scores) {
  const Expr boxCount = scores.shape()[2];
  const Expr limit = op.hasInput(2) ? op.scalarPosition(2) : 0;
  const Expr overlap = op.hasInput(3) ? op.scalarInput(3) : 0.0;
  const Expr threshold = op.hasInput(4) ? op.scalarInput(4) : Expr();
  const Value candidates = op.map(scores.shape(), [&](const Indices &at) {
    return threshold.defined() ? scores(at) > threshold : true;
  });
  const auto trip = [&](const Expr &, const Values &states) {
    const Value best = bestRemaining(op, scores, states[0]);
    const Value remaining = op.map(scores.shape(), [&](const Indices &at) {
      const Expr picked = positionIn(best(take(at, 2)), boxCount);
      const Expr ratio = intersectionOverUnion(boxAt(op, at[0], picked), boxAt(op, at[0], at[2]));
      return states[0](at) & !equal(at[2], picked) & !(ratio > overlap);
    });
    const Value highest = op.reduce(Op::Max, {}, best.shape(),
                                    [&](const Indices &, const Indices &at) { return best(at); });
    return Builder::LoopValues{{remaining}, {best}, op.measure(highest, {-1, 0})[0] >= 0};
  };
  return op.loop(min(limit, boxCount), {candidates}, trip).stacks[0];
}

Value importNonMaxSuppression(OpContext &op) {
  const Value scores = op.inputOfRank(1, 3);
  op.inputOfShape(0, {scores.shape()[0], scores.shape()[2], 4}, "list of boxes");
  const Value picks = pickBoxes(op, scores);

  // The result lists the picks by image, then by class, then by trip.
  const Shape slots = only(picks.shape(), {1, 2, 0});
  const auto pickAt = [&](const Indices &slot) { return picks(only(slot, {2, 0, 1})); };
  const Selection filled(op, product(slots),
                         [&](const Expr &slot) { return pickAt(unflatten(slot, slots)) >= 0; });
  return op.map({filled.count, 3}, [&](const Indices &at) {
    const Indices slot = unflatten(filled[at[0]], slots);
    return select(at[1] < 2, cast(DType::Int64, select(at[1] < 1, slot[0], slot[1])), pickAt(slot));
  });
}

} // namespace

Operators suppressionOperators() { return {{"NonMaxSuppression", importNonMaxSuppression}}; }

} // namespace modelc
