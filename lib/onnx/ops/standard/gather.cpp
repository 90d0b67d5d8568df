// Operators that read at positions which the data gives.
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "support/text.h"

namespace modelc {
namespace {

/// An element of the indices, which are input 1, as a checked position along an axis.
Expr positionOf(OpContext &op, const Expr &index, const Expr &extent, const Expr &uses) {
  return op.checkedIndex(op.input(1), fromEnd(cast(DType::Index, index), extent), extent, uses);
}

Value importGather(OpContext &op) {
  const Value data = op.input(0), indices = op.input(1);
  const size_t axis = toAxis(op.attr("axis", 0), data.rank());
  const auto spliced = [&](const Exprs &list, const Exprs &middle, size_t replacedCount) {
    return concat(take(list, axis), middle, drop(list, axis + replacedCount));
  };
  const Shape shape = spliced(data.shape(), indices.shape(), 1);
  return op.map(shape, [&](const Indices &at) {
    const Expr index = indices(take(drop(at, axis), indices.rank()));
    const Expr position = positionOf(op, index, data.shape()[axis], product(shape));
    return data(spliced(at, {position}, indices.rank()));
  });
}

Value importGatherElements(OpContext &op) {
  const Value data = op.input(0), indices = op.inputOfRank(1, data.rank());
  const size_t axis = toAxis(op.attr("axis", 0), data.rank());
  for (size_t other = 0; other < data.rank(); ++other)
    op.require((indices.shape()[other] <= data.shape()[other]) | (other == axis),
               "the indices are larger than the data along axis {}", other);
  return op.map(indices.shape(), [&](const Indices &at) {
    const Expr position = positionOf(op, indices(at), data.shape()[axis], indices.size());
    return data(replaced(at, axis, position));
  });
}

Value importGatherND(OpContext &op) {
  const Value data = op.input(0), indices = op.inputOfRankAtLeast(1, 1);
  const Shape points = take(indices.shape(), indices.rank() - 1);
  const int64_t batchRank = op.attr("batch_dims", 0);
  op.require(batchRank >= 0 && batchRank <= std::ssize(points),
             "batch_dims is {}, but the indices have rank {}", batchRank, indices.rank());
  const int64_t depth = indices.shape().back().asInteger().value_or(-1);
  op.require(depth >= 0 && depth <= std::ssize(data.shape()) - batchRank,
             "the last axis of the indices must have a fixed size that the data has axes for");
  op.require(sameShape(take(points, batchRank), take(data.shape(), batchRank)),
             "the data and the indices differ in their first {} axes", batchRank);

  const Shape shape = concat(points, drop(data.shape(), batchRank + depth));
  return op.map(shape, [&](const Indices &at) {
    Indices source = take(at, batchRank);
    for (int64_t i = 0; i < depth; ++i) {
      const Expr index = indices(concat(take(at, points.size()), {i}));
      source.push_back(positionOf(op, index, data.shape()[batchRank + i], product(shape)));
    }
    return data(concat(source, drop(at, points.size())));
  });
}

Value importReverseSequence(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 2);
  const Axes axes = toAxes({op.attr("time_axis", 0), op.attr("batch_axis", 1)}, 2);
  const size_t time = axes[0], batch = axes[1];
  const Value lengths = op.inputOfShape(1, {x.shape()[batch]}, "list of lengths");
  return op.map(x.shape(), [&](const Indices &at) {
    const Expr length =
        op.checkedIndex(lengths, lengths({at[batch]}), x.shape()[time] + 1, x.size());
    return x(replaced(at, time, select(at[time] < length, length - 1 - at[time], at[time])));
  });
}

/// The update is one contiguous range of positions per sample, so each result can look up where it
/// comes from.
Value importTensorScatter(OpContext &op) {
  const Value cache = op.input(0);
  const size_t axis = toAxis(op.attr("axis", -2), cache.rank());
  const Expr room = cache.shape()[axis], count = op.inputOfRank(1, cache.rank()).shape()[axis];
  const Value update = op.inputOfShape(1, replaced(cache.shape(), axis, count), "update");
  const Value starts = op.inputOfShape(2, {cache.shape()[0]}, "list of positions");
  const bool wraps = op.choice("mode", {"linear", "circular"}) == "circular";
  op.require(axis > 0, "axis 0 is the batch, and cannot be written along");
  op.require(count <= room, "an update of length {} does not fit a cache of {}", count, room);
  const std::string overrun =
      starts.defined() ? fmt::format("{}: an index in '{}' is out of range: the update must lie "
                                     "within the cache's {} positions",
                                     describe(op.source()), printable(starts.name()), room)
                       : "";
  return op.scatter(
      cache, update.shape(), {}, std::nullopt, [&](const Indices &at, const Indices &) {
        Expr position = at[axis];
        if (starts.defined() && wraps)
          position = (position + cast(DType::Index, starts({at[0]})) % room) % room;
        else if (starts.defined())
          position =
              position + checked(cast(DType::Index, starts({at[0]})), room - count + 1, overrun);
        return Builder::Update{replaced(at, axis, position), update(at)};
      });
}

} // namespace

Operators gatherOperators() {
  return {
      {"Gather", importGather},
      {"GatherElements", importGatherElements},
      {"GatherND", importGatherND},
      {"ReverseSequence", importReverseSequence},
      {"TensorScatter", importTensorScatter},
  };
}

} // namespace modelc
