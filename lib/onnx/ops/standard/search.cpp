#include "onnx/ops/standard/search.h"

#include "onnx/import/axes.h"

#include <algorithm>

namespace modelc {
namespace {

/// No tensor has 2^48 elements.
constexpr int64_t maxBits = 48;

Expr bitLength(const Expr &n) {
  Expr bits = 0;
  for (int64_t bit = 0; bit < maxBits; ++bit)
    bits = select(n >= (int64_t{1} << bit), bit + 1, bits);
  return bits;
}

Expr powerOfTwo(const Expr &exponent) {
  const Expr power = cast(DType::Int64, 1) << cast(DType::Int64, exponent);
  return clamp(cast(DType::Index, power), 1, int64_t{1} << maxBits);
}

/// A range in which a condition holds for a prefix and nowhere else, as for std::partition_point.
struct Partition {
  Expr begin, end;
  std::function<Expr(const Expr &)> holds;
};

/// Finds the end of that prefix by binary search, for each index of `shape`. A range must be
/// shorter than 2^`steps`.
Value partitionPoints(OpContext &op, const Shape &shape, const Expr &steps,
                      const std::function<Partition(const Indices &)> &partitionAt) {
  return op.reduce(shape, {steps}, [&](const Indices &at, const Indices &step) {
    const auto [begin, end, holds] = partitionAt(at);
    const Expr point = variable("point", DType::Int64);
    const Expr further = cast(DType::Index, point) + powerOfTwo(steps - 1 - step[0]);
    const Expr advances = guarded(further <= end, holds(further - 1), false);
    return std::vector{
        Accumulator{point, begin, select(advances, cast(DType::Int64, further), point)}};
  })[0];
}

/// The two sorted ranges that one position of a pass's result is merged from.
class Merge {
public:
  Merge(const Value &order, const Precedes &precedes, const Expr &width, const Indices &at)
      : order(order), precedes(precedes), row(take(at, at.size() - 1)), position(at.back()),
        first(position / (2 * width) * (2 * width)), middle(min(first + width, length())),
        end(min(first + 2 * width, length())) {}

  /// The partition point is how much of the left range the merge has consumed before this position
  /// (the merge path).
  Partition progress() const {
    return {max(first, position - (end - middle)), min(position, middle),
            [*this](const Expr &left) { return !overtakes(rightOf(left) - 1, left); }};
  }

  Expr result(const Expr &left) const {
    const Expr right = rightOf(left);
    const Expr takesLeft =
        guarded((left < middle) & (right < end), !overtakes(right, left), left < middle);
    return entry(select(takesLeft, left, right));
  }

private:
  Expr length() const { return order.shape().back(); }
  Expr rightOf(const Expr &left) const { return middle + position - left; }
  Expr entry(const Expr &place) const { return order(concat(row, {place})); }
  Expr overtakes(const Expr &right, const Expr &left) const {
    return precedes(row, positionIn(entry(right), length()), positionIn(entry(left), length()));
  }

  const Value &order;
  const Precedes &precedes;
  Indices row;
  Expr position, first, middle, end;
};

} // namespace

Expr positionIn(const Expr &loaded, const Expr &extent) {
  return max(min(cast(DType::Index, loaded), extent - 1), 0);
}

Selection::Selection(OpContext &op, const Expr &length,
                     const std::function<Expr(const Expr &)> &holds)
    : length(length), totals(op.scan({length}, [&](const Indices &at) {
        return Accumulator::of(Op::Add, cast(DType::Int64, holds(at[0])));
      })) {
  const int64_t most = std::clamp<int64_t>(length.bounds().max, 0, int64_t{1} << maxBits);
  count = op.measured({guarded(length > 0, countUpTo(length - 1), 0)}, {0, most})[0];
  // A stable partition: the others go behind, so that no two positions are written to one place.
  const auto place = [&](const Indices &at, const Indices &) {
    const Expr before = guarded(at[0] > 0, countUpTo(at[0] - 1), 0);
    const Expr target = select(countUpTo(at[0]) > before, before, count + at[0] - before);
    return Builder::Update{{positionIn(target, length)}, at[0]};
  };
  positions = op.scatter(naturalOrder(op, {length}), {length}, {}, std::nullopt, place);
}

Value upperBounds(OpContext &op, const Value &rising, const Expr &count) {
  const size_t last = rising.rank() - 1;
  const Expr length = rising.shape()[last];
  const auto entriesUpTo = [&](const Indices &at) {
    return Partition{0, length, [&rising, last, at](const Expr &position) {
                       return cast(DType::Index, rising(replaced(at, last, position))) <= at[last];
                     }};
  };
  return partitionPoints(op, replaced(rising.shape(), last, count), bitLength(length), entriesUpTo);
}

Value segmentsOf(OpContext &op, const Value &starts, const Expr &total) {
  const Expr count = starts.size() - 1;
  return partitionPoints(op, {total}, bitLength(count), [&](const Indices &at) {
    return Partition{0, count, [&starts, position = at[0]](const Expr &segment) {
                       return cast(DType::Index, starts({segment + 1})) <= position;
                     }};
  });
}

Expr sortsBefore(const Expr &a, const Expr &b) {
  if (a.dtype() == DType::Bool)
    return !a & b;
  return isFloat(a.dtype()) ? (a < b) | (isNaN(b) & !isNaN(a)) : a < b;
}

Value naturalOrder(OpContext &op, const Shape &shape) {
  return op.map(shape, [](const Indices &at) { return at.back(); });
}

// A merge sort in which every position of a pass finds its own element, so all run in parallel.
Value sortedOrder(OpContext &op, const Value &order, const Precedes &precedes, int64_t sortedRun) {
  const auto pass = [&](const Expr &trip, const Values &states) {
    const Expr number = trip + bitLength(sortedRun - 1);
    const auto mergeAt = [&](const Indices &at) {
      return Merge(states[0], precedes, powerOfTwo(number), at);
    };
    const Value lefts = partitionPoints(op, order.shape(), number + 1,
                                        [&](const Indices &at) { return mergeAt(at).progress(); });
    return Builder::LoopValues{{op.map(order.shape(), [&](const Indices &at) {
      return mergeAt(at).result(cast(DType::Index, lefts(at)));
    })}};
  };
  return op.loop(bitLength((order.shape().back() - 1) / sortedRun), {order}, pass).states[0];
}

} // namespace modelc
