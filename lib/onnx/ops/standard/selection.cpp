// Operators that keep as many elements as the data says.
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/search.h"

namespace modelc {
namespace {

Value importNonZero(OpContext &op) {
  const Value x = op.input(0);
  const Selection chosen(op, x.size(), [&](const Expr &position) {
    return cast(DType::Bool, elementAt(x, position));
  });
  return op.map({x.rank(), chosen.count}, [&](const Indices &at) {
    const Indices found = unflatten(chosen[at[1]], x.shape());
    Expr index = 0;
    for (size_t axis = 0; axis < x.rank(); ++axis)
      index = select(equal(at[0], axis), found[axis], index);
    return index;
  });
}

/// The input and the axis to select along. Without the attribute, the input is flattened.
std::pair<Value, size_t> selectedFrom(OpContext &op) {
  const Value x = op.input(0);
  if (const auto axis = op.findAttr<int64_t>("axis"))
    return {x, toAxis(*axis, x.rank())};
  return {op.reshape(x, {x.size()}), 0};
}

Value importCompress(OpContext &op) {
  const auto [x, axis] = selectedFrom(op);
  const Value condition = op.inputOfRank(1, 1);
  const Selection chosen(op, min(condition.size(), x.shape()[axis]),
                         [&](const Expr &position) { return condition({position}); });
  return op.map(replaced(x.shape(), axis, chosen.count),
                [&](const Indices &at) { return x(replaced(at, axis, chosen[at[axis]])); });
}

/// The slices of a tensor along one axis, as words that are compared letter by letter.
struct Words {
  Value x;
  size_t axis;

  Expr count() const { return x.shape()[axis]; }
  Expr width() const { return product(without(x.shape(), {axis})); }
  Expr letter(const Expr &word, const Expr &place) const {
    return widen(x(inserted(unflatten(place, without(x.shape(), {axis})), axis, word)));
  }

  /// An LSD radix sort: sorting stably by each letter, from the last to the first, gives lexical
  /// order.
  Value sorted(OpContext &op) const {
    const auto byLetter = [&](const Expr &trip, const Values &states) {
      const Expr place = width() - 1 - trip;
      return Builder::LoopValues{
          {sortedOrder(op, states[0], [&](const Indices &, const Expr &a, const Expr &b) {
            return sortsBefore(letter(a, place), letter(b, place));
          })}};
    };
    return op.loop(width(), {naturalOrder(op, {count()})}, byLetter).states[0];
  }

  /// The places in `order` at which a word differs from the one before.
  Selection groupStarts(OpContext &op, const Value &order) const {
    const Value differences =
        op.reduce(Op::Max, {count()}, {width()}, [&](const Indices &at, const Indices &place) {
          const Expr a = letter(positionIn(order({max(at[0] - 1, 0)}), count()), place[0]);
          const Expr b = letter(positionIn(order(at), count()), place[0]);
          return cast(DType::UInt8, sortsBefore(a, b) | sortsBefore(b, a));
        });
    return {op, count(), [&](const Expr &i) { return equal(i, 0) | (differences({i}) > 0); }};
  }
};

/// Where each position stands in an order.
Value inverseOf(OpContext &op, const Value &order) {
  return op.scatter(order, order.shape(), {}, std::nullopt,
                    [&](const Indices &at, const Indices &) {
                      return Builder::Update{{positionIn(order(at), order.size())}, at[0]};
                    });
}

Values importUnique(OpContext &op) {
  const auto [x, axis] = selectedFrom(op);
  const Words words{x, axis};
  const Value order = words.sorted(op);
  const Selection groups = words.groupStarts(op, order);
  const auto firstOf = [&](const Expr &group) {
    return positionIn(order({groups[group]}), words.count());
  };

  Value listed = naturalOrder(op, {groups.count});
  if (!op.flag("sorted", true))
    listed = sortedOrder(op, listed, [&](const Indices &, const Expr &a, const Expr &b) {
      return firstOf(a) < firstOf(b);
    });
  const auto groupAt = [&](const Expr &entry) { return positionIn(listed({entry}), groups.count); };
  const Value places = inverseOf(op, order), entries = inverseOf(op, listed);

  const auto element = [&](const Indices &at) {
    return x(replaced(at, axis, firstOf(groupAt(at[axis]))));
  };
  const auto entryOf = [&](const Indices &at) {
    return entries({groups.countUpTo(positionIn(places(at), words.count())) - 1});
  };
  const auto occurrences = [&](const Indices &at) {
    const Expr group = groupAt(at[0]);
    return guarded(group + 1 < groups.count, groups[group + 1], words.count()) - groups[group];
  };
  return {op.map(replaced(x.shape(), axis, groups.count), element),
          op.map({groups.count}, [&](const Indices &at) { return firstOf(groupAt(at[0])); }),
          op.map({words.count()}, entryOf), op.map({groups.count}, occurrences)};
}

} // namespace

Operators selectionOperators() {
  return {{"Compress", importCompress}, {"NonZero", importNonZero}, {"Unique", importUnique}};
}

} // namespace modelc
