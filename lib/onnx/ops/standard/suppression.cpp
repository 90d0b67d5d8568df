// NonMaxSuppression. Each trip of a loop picks one box for every image and class at once.
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/ranking.h"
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

/// The boxes whose scores pass the threshold, as [image, class, slot]. Their coordinates are stored
/// apart, so that a trip compares whole vectors.
class Candidates {
public:
  Candidates(OpContext &op, const Value &scores) : boxCount(scores.shape()[2]) {
    const Expr threshold = op.hasInput(4) ? op.scalarInput(4) : Expr();
    keys = op.map(scores.shape(), [&](const Indices &at) {
      return select(threshold.defined() ? scores(at) > threshold : true, sortKey(scores(at)),
                    gone());
    });
    if (threshold.defined())
      dropGone(op);
    edges = op.map(concat({2, 2}, keys.shape()), [&](const Indices &at) {
      const Box box = boxAt(op, at[2], numberAt(drop(at, 2)));
      const auto edge = [&](const Span &span) { return select(at[1] < 1, span.low, span.high); };
      return select(at[0] < 1, edge(box[0]), edge(box[1]));
    });
  }

  /// The key of a box that is out of the running.
  static Expr gone() { return lowestKey(DType::Int32); }

  /// Among the node's boxes.
  Expr numberAt(const Indices &at) const {
    return numbers.defined() ? positionIn(numbers(at), boxCount) : at[2];
  }
  Box operator()(const Indices &at) const {
    const auto span = [&](int axis) {
      return Span{edges(concat({axis, 0}, at)), edges(concat({axis, 1}, at))};
    };
    return {span(0), span(1)};
  }

  /// The scores, for sorting.
  Value keys;

private:
  /// Leaves as many slots as the fullest class needs.
  void dropGone(OpContext &op) {
    const Value all = keys;
    const Shape groups = take(all.shape(), 2);
    const Compaction passing(
        op, all, 1, [](const Expr &, const Indices &, const Expr &key) { return key > gone(); });
    const Value most = op.reduce(Op::Max, {}, groups, [&](const Indices &, const Indices &group) {
      return passing.count(group);
    });
    numbers = passing.positions(op.measure(most, {0, boxCount.bounds().max})[0]);
    keys = op.map(numbers.shape(), [&](const Indices &at) {
      const Expr isFilled = cast(DType::Int32, at[2]) < passing.count(take(at, 2));
      return select(isFilled, all(replaced(at, 2, numberAt(at))), gone());
    });
  }

  Expr boxCount;
  Value numbers;
  /// [axis, low or high, image, class, slot].
  Value edges;
};

/// The box of each [trip, image, class], or -1 once that class has none left.
Value pickBoxes(OpContext &op, const Value &scores) {
  const Expr limit = op.hasInput(2) ? op.scalarPosition(2) : 0;
  const Expr overlap = op.hasInput(3) ? op.scalarInput(3) : 0.0;
  const Candidates candidates(op, scores);
  const Shape groups = take(scores.shape(), 2);
  const Expr slots = candidates.keys.shape()[2];
  const auto trip = [&](const Expr &, const Values &states) {
    const Value &keys = states[0];
    const Value top = op.reduce(Op::Max, groups, {slots}, [&](const Indices &at, const Indices &r) {
      return keys(concat(at, r));
    });
    const Value best =
        op.reduce(Op::Min, groups, {slots}, [&](const Indices &at, const Indices &r) {
          return select(equal(keys(concat(at, r)), top(at)), cast(DType::Int32, r[0]),
                        cast(DType::Int32, slots));
        });
    const auto pickOf = [&](const Indices &group) {
      return concat(group, {positionIn(best(group), slots)});
    };
    const Value remaining = op.map(keys.shape(), [&](const Indices &at) {
      const Indices group = take(at, 2);
      const Expr ratio = intersectionOverUnion(candidates(pickOf(group)), candidates(at));
      const Expr isPicked = equal(cast(DType::Int32, at[2]), best(group));
      return select(isPicked | (ratio > overlap), Candidates::gone(), keys(at));
    });
    const Value picks = op.map(groups, [&](const Indices &group) {
      const Expr number = cast(DType::Int64, candidates.numberAt(pickOf(group)));
      return select(top(group) > Candidates::gone(), number, -1);
    });
    const Value highest = op.reduce(Op::Max, {}, groups,
                                    [&](const Indices &, const Indices &at) { return picks(at); });
    return Builder::LoopValues{{remaining}, {picks}, op.measure(highest, {-1, 0})[0] >= 0};
  };
  return op.loop(min(limit, slots), {candidates.keys}, trip).stacks[0];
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
