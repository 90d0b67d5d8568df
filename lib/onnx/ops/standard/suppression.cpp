// NonMaxSuppression. Each trip of a loop takes the best remaining boxes of every image and class,
// picks among them, and drops all others that the picks cover.
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/ranking.h"
#include "onnx/ops/standard/search.h"

#include <array>

namespace modelc {
namespace {

/// The boxes of a trip, which each have a bit of an int32.
constexpr int64_t leadersPerTrip = 32;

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

/// These are quicker than min() and max(), and give `y` if either is NaN.
Expr lesser(const Expr &x, const Expr &y) { return select(x < y, x, y); }
Expr greater(const Expr &x, const Expr &y) { return select(x > y, x, y); }

/// NaN, which exceeds no threshold, if a coordinate is NaN or both boxes are empty.
Expr intersectionOverUnion(const Box &a, const Box &b) {
  const auto shared = [&](int axis) {
    return greater(lesser(a[axis].high, b[axis].high) - greater(a[axis].low, b[axis].low), 0);
  };
  const auto area = [](const Box &box) { return box[0].length() * box[1].length(); };
  const Expr intersection = shared(0) * shared(1);
  return intersection / (area(a) + area(b) - intersection);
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

/// The work of one trip. A group is an image and a class, and its leaders are its best boxes.
class Trip {
public:
  /// `keys` are those of the candidates that remain, and `wanted` says how many each group may
  /// pick.
  Trip(OpContext &op, const Candidates &candidates, const Value &keys, const Value &wanted)
      : op(op), candidates(candidates), keys(keys), groups(wanted.shape()), slots(keys.shape()[2]),
        count(min(slots, leadersPerTrip)), leaders(greatestFirst(op, keys, count)) {
    // For each leader, the bits of those that cover it.
    const Value rivals =
        op.reduce(leaders.shape(), {count}, [&](const Indices &at, const Indices &n) {
          const Expr bits = variable("rivals", DType::Int32);
          const Expr covers = overlapOf(replaced(at, 2, n[0]), leaderAt(at)) > mostOverlap();
          return std::vector{Accumulator{bits, 0, bits | select(covers, bitOf(n[0]), 0)}};
        })[0];
    const Values results = op.reduce(groups, {count}, [&](const Indices &group, const Indices &n) {
      const Indices at = concat(group, n);
      const Expr bits = variable("picked", DType::Int32), left = variable("left", DType::Int32);
      const Expr wins =
          (keys(leaderAt(at)) > Candidates::gone()) & (left > 0) & equal(rivals(at) & bits, 0);
      return std::vector{Accumulator{bits, 0, select(wins, bits | bitOf(n[0]), bits)},
                         Accumulator{left, wanted(group), select(wins, left - 1, left)}};
    });
    picked = results[0];
    stillWanted = results[1];
  }

  /// For each leader, its number among the node's boxes if it is picked, or else -1.
  Value picks() const {
    return op.map(leaders.shape(), [&](const Indices &at) {
      return select(isPicked(at), cast(DType::Int64, candidates.numberAt(leaderAt(at))), -1);
    });
  }

  Value remainingKeys() const {
    const Value overlaps =
        op.reduce(keys.shape(), {count}, [&](const Indices &at, const Indices &n) {
          const Indices leader = replaced(at, 2, n[0]);
          const Expr most = variable("overlap", DType::Float32);
          return std::vector{Accumulator{
              most, 0, select(isPicked(leader), greater(overlapOf(leader, at), most), most)}};
        })[0];
    return op.map(keys.shape(), [&](const Indices &at) {
      const Indices last = leaderAt(replaced(at, 2, count - 1));
      const Expr trails =
          (keys(at) < keys(last)) | (equal(keys(at), keys(last)) & (at[2] > last[2]));
      const Expr stays = trails & !(overlaps(at) > mostOverlap()) & (stillWanted(take(at, 2)) > 0);
      return select(stays, keys(at), Candidates::gone());
    });
  }

  Value stillWanted;

private:
  static Expr bitOf(const Expr &leader) {
    return cast(DType::Int32, 1) << cast(DType::Int32, leader);
  }
  Expr isPicked(const Indices &at) const { return !equal(picked(take(at, 2)) & bitOf(at[2]), 0); }
  /// From [image, class, leader] to [image, class, slot].
  Indices leaderAt(const Indices &at) const {
    return replaced(at, 2, positionIn(leaders(at), slots));
  }
  Expr overlapOf(const Indices &leader, const Indices &slot) const {
    return intersectionOverUnion(candidates(leaderAt(leader)), candidates(slot));
  }
  Expr mostOverlap() const { return op.hasInput(3) ? op.scalarInput(3) : 0.0; }

  OpContext &op;
  const Candidates &candidates;
  Value keys;
  Shape groups;
  Expr slots, count;
  Value leaders, picked;
};

/// The picks of each trip, as [trip, image, class, leader].
Value pickBoxes(OpContext &op, const Value &scores) {
  const Candidates candidates(op, scores);
  const Expr slots = candidates.keys.shape()[2];
  const Expr limit = clamp(op.hasInput(2) ? op.scalarPosition(2) : 0, 0, slots);
  const Value wanted =
      op.map(take(scores.shape(), 2), [&](const Indices &) { return cast(DType::Int32, limit); });
  const auto body = [&](const Expr &, const Values &states) {
    const Trip trip(op, candidates, states[0], states[1]);
    const Value picks = trip.picks(), remaining = trip.remainingKeys();
    const Value anyRemains =
        op.reduce(Op::Max, {}, remaining.shape(), [&](const Indices &, const Indices &at) {
          return cast(DType::Int32, remaining(at) > Candidates::gone());
        });
    return Builder::LoopValues{
        {remaining, trip.stillWanted}, {picks}, op.measure(anyRemains, {0, 1})[0] > 0};
  };
  const Expr trips = min(limit, ceilDiv(slots, leadersPerTrip));
  return op.loop(trips, {candidates.keys, wanted}, body).stacks[0];
}

Value importNonMaxSuppression(OpContext &op) {
  const Value scores = op.inputOfRank(1, 3);
  op.inputOfShape(0, {scores.shape()[0], scores.shape()[2], 4}, "list of boxes");
  const Value picks = pickBoxes(op, scores);

  // The result lists the picks by image, then by class, then in the order they were made.
  const Shape slots = only(picks.shape(), {1, 2, 0, 3});
  const auto pickAt = [&](const Indices &slot) { return picks(only(slot, {2, 0, 1, 3})); };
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
