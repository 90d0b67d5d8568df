#include "onnx/import/control/packed_sequence.h"

#include "onnx/import/axes.h"
#include "onnx/ops/standard/search.h"
#include "onnx/ops/standard/slicing.h"
#include "support/text.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

Expr entry(const Value &table, const Indices &at) { return cast(DType::Index, table(at)); }

Expr extentAt(const PackedSequence &sequence, const Expr &position, size_t axis) {
  return sequence.shape[axis].defined() ? sequence.shape[axis]
                                        : entry(sequence.extents, {position, axis});
}

Shape measuredShapeAt(OpContext &op, const PackedSequence &sequence, const Expr &position) {
  Shape shape;
  for (size_t axis = 0; axis < sequence.shape.size(); ++axis)
    shape.push_back(extentAt(sequence, position, axis));
  return op.measured(shape, anyExtent);
}

/// The exclusive prefix sums of `count` sizes, followed by their total.
Value offsetsOf(OpContext &op, const Expr &count, const std::function<Expr(const Expr &)> &sizeAt) {
  return op.scan({count + 1}, [&](const Indices &at) {
    return Accumulator::of(Op::Add, cast(DType::Int64, guarded(at[0] > 0, sizeAt(at[0] - 1), 0)));
  });
}

Expr extentAlong(const Shape &shape, const Expr &axis) {
  Expr extent = 0;
  for (size_t i = 0; i < shape.size(); ++i)
    extent = select(equal(axis, i), shape[i], extent);
  return extent;
}

Value asRow(OpContext &op, const Value &x) { return op.reshape(x, inserted(x.shape(), 0, 1)); }
Value flattened(OpContext &op, const Value &x) { return op.reshape(x, {x.size()}); }
Value extentsAsRow(OpContext &op, const Value &x) {
  return op.fromElements(DType::Int64, {1, x.rank()}, x.shape());
}

/// `list` with `rows` put in at `start` along the first axis.
Value withRows(OpContext &op, const Value &list, const Expr &start, const Value &rows) {
  const Expr length = list.shape()[0], count = rows.shape()[0];
  if (start == length)
    return concatenate(op, Values{list, rows}, 0);
  return op.map(replaced(list.shape(), 0, length + count), [&](const Indices &at) {
    const Expr isNew = isWithin(at[0] - start, count);
    const Expr old = list(replaced(at, 0, at[0] - select(at[0] < start, 0, count)));
    return guarded(isNew, rows(replaced(at, 0, at[0] - start)), predicated(!isNew, old));
  });
}

Value withoutRows(OpContext &op, const Value &list, const Expr &start, const Expr &count) {
  const Shape shape = replaced(list.shape(), 0, max(list.shape()[0] - count, 0));
  return op.map(shape, [&](const Indices &at) {
    return list(replaced(at, 0, at[0] + select(at[0] < start, 0, count)));
  });
}

void checkSameKind(DType type, size_t rank, const Value &element) {
  if (element.dtype() != type)
    throw modelError("'{}' is {}, but the other elements of the sequence are {}",
                     printable(element.name()), element.dtype(), type);
  if (element.rank() != rank)
    throw modelError("'{}' has rank {} and another element has rank {}, which is unsupported in a "
                     "sequence that changes while the model runs",
                     printable(element.name()), element.rank(), rank)
        .withNote("fix what decides its length and positions with --const or --dim");
}

/// Fails the run unless all elements have the extents of the first, apart from along `freeAxis`.
Shape requireShapeOfFirst(OpContext &op, const PackedSequence &sequence,
                          std::optional<size_t> freeAxis) {
  const Shape first = measuredShapeAt(op, sequence, 0);
  const auto differs = [&](const Expr &position) {
    Expr any = false;
    for (size_t axis = 0; axis < first.size(); ++axis)
      if (axis != freeAxis)
        any = any | !equal(extentAt(sequence, position, axis), first[axis]);
    return any;
  };
  if (differs(0).is(0))
    return first;
  const Value anyDiffers =
      op.reduce(Op::Max, {}, {sequence.length()}, [&](const Indices &, const Indices &position) {
        return cast(DType::UInt8, differs(position[0]));
      });
  op.require(equal(anyDiffers({}), 0), "the elements of '{}' differ in shape, and cannot be joined",
             printable(op.source().inputs[0]));
  return first;
}

/// Requires that all elements have one shape, and returns them as [length, shape...].
Value requireUniform(OpContext &op, const PackedSequence &sequence) {
  if (!sequence.isRagged())
    return sequence.data;
  const Shape shape = requireShapeOfFirst(op, sequence, std::nullopt);
  return op.reshape(sequence.data, inserted(shape, 0, sequence.length()));
}

Value concatenateRagged(OpContext &op, const PackedSequence &sequence, size_t axis) {
  const Shape shape = requireShapeOfFirst(op, sequence, axis);
  const auto sizeAt = [&](const Expr &position) { return extentAt(sequence, position, axis); };
  const Value starts = offsetsOf(op, sequence.length(), sizeAt);
  const Expr total = op.measuredShape({entry(starts, {sequence.length()})}, "the joined axis")[0];
  if (product(take(shape, axis)).is(1))
    return op.reshape(sequence.data, replaced(shape, axis, total));

  const Value segments = segmentsOf(op, starts, total);
  return op.map(replaced(shape, axis, total), [&](const Indices &at) {
    const Expr position = positionIn(segments({at[axis]}), sequence.length());
    const Indices within = replaced(at, axis, at[axis] - entry(starts, {position}));
    return sequence.data({entry(sequence.offsets, {position}) +
                          flatten(within, replaced(shape, axis, sizeAt(position)))});
  });
}

} // namespace

Shape commonShape(Shape a, const Shape &b) {
  for (auto [extent, other] : std::views::zip(a, b))
    if (extent != other)
      extent = Expr();
  return a;
}

PackedSequence slicesOf(const Value &data) { return {data, drop(data.shape(), 1)}; }

PackedSequence packed(OpContext &op, const Values &elements) {
  Shape shape = elements[0].shape();
  for (const Value &element : elements) {
    checkSameKind(elements[0].dtype(), shape.size(), element);
    shape = commonShape(shape, element.shape());
  }
  const auto joinAll = [&](Value (*convert)(OpContext &, const Value &)) {
    Values parts;
    for (const Value &element : elements)
      parts.push_back(convert(op, element));
    return concatenate(op, parts, 0);
  };
  if (shape == elements[0].shape())
    return slicesOf(joinAll(asRow));

  PackedSequence sequence{joinAll(flattened), shape, joinAll(extentsAsRow)};
  sequence.offsets = offsetsOf(op, elements.size(), [&](const Expr &position) {
    Expr size = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      size = size * extentAt(sequence, position, axis);
    return size;
  });
  return sequence;
}

PackedSequence asRagged(OpContext &op, const PackedSequence &sequence) {
  if (sequence.isRagged())
    return sequence;
  const Shape &shape = sequence.shape;
  return {
      flattened(op, sequence.data), shape,
      op.map({sequence.length(), shape.size()},
             [&](const Indices &at) { return extentAlong(shape, at[1]); }),
      op.map({sequence.length() + 1}, [&](const Indices &at) { return at[0] * product(shape); })};
}

PackedSequence cutAlong(OpContext &op, const Value &x, size_t axis, const Expr &count,
                        const std::function<Expr(const Expr &)> &sizeOfPart) {
  const Expr layerSize = product(without(x.shape(), {axis}));
  const Value starts = offsetsOf(op, count, sizeOfPart);
  PackedSequence parts{.shape = replaced(x.shape(), axis, Expr())};
  parts.extents = op.map({count, x.rank()}, [&](const Indices &at) {
    return extentAlong(replaced(x.shape(), axis, sizeOfPart(at[0])), at[1]);
  });
  parts.offsets =
      op.map({count + 1}, [&](const Indices &at) { return entry(starts, at) * layerSize; });
  if (product(take(x.shape(), axis)).is(1)) {
    parts.data = flattened(op, x);
    return parts;
  }

  const Value segments = segmentsOf(op, starts, x.shape()[axis]);
  parts.data = op.map({x.size()}, [&](const Indices &at) {
    const Expr part = positionIn(segments({at[0] / layerSize}), count);
    const Expr start = entry(starts, {part});
    const Indices within = unflatten(max(at[0] - start * layerSize, 0),
                                     replaced(x.shape(), axis, max(sizeOfPart(part), 1)));
    return x(replaced(within, axis, within[axis] + start));
  });
  return parts;
}

Value elementOf(OpContext &op, const PackedSequence &sequence, const Expr &position) {
  if (!sequence.isRagged())
    return sliceAt(op, sequence.data, 0, position);
  const Shape shape = measuredShapeAt(op, sequence, position);
  return op.map(shape, [&](const Indices &at) {
    return sequence.data({entry(sequence.offsets, {position}) + flatten(at, shape)});
  });
}

PackedSequence withElement(OpContext &op, const PackedSequence &sequence, const Expr &position,
                           const Value &x) {
  checkSameKind(sequence.data.dtype(), sequence.shape.size(), x);
  if (!sequence.isRagged() && x.shape() == sequence.shape)
    return slicesOf(withRows(op, sequence.data, position, asRow(op, x)));

  const PackedSequence old = asRagged(op, sequence);
  const Expr start = position == old.length() ? old.data.size() : entry(old.offsets, {position});
  return {withRows(op, old.data, start, flattened(op, x)), commonShape(old.shape, x.shape()),
          withRows(op, old.extents, position, extentsAsRow(op, x)),
          op.map({old.length() + 2}, [&](const Indices &at) {
            const Expr moves = select(at[0] > position, 1, 0);
            return entry(old.offsets, {at[0] - moves}) + moves * x.size();
          })};
}

PackedSequence withoutElement(OpContext &op, const PackedSequence &sequence, const Expr &position) {
  if (!sequence.isRagged())
    return slicesOf(withoutRows(op, sequence.data, position, 1));

  const Expr size = product(measuredShapeAt(op, sequence, position));
  const Value extents = withoutRows(op, sequence.extents, position, 1);
  return {withoutRows(op, sequence.data, entry(sequence.offsets, {position}), size), sequence.shape,
          extents, op.map({extents.shape()[0] + 1}, [&](const Indices &at) {
            const Expr moves = select(at[0] > position, 1, 0);
            return entry(sequence.offsets, {at[0] + moves}) - moves * size;
          })};
}

Value concatenate(OpContext &op, const PackedSequence &sequence, int64_t givenAxis) {
  const size_t axis = toAxis(givenAxis, sequence.shape.size());
  if (!sequence.shape[axis].defined())
    return concatenateRagged(op, sequence, axis);
  const Value data = requireUniform(op, sequence);
  const Shape shape = drop(data.shape(), 1);
  return op.map(replaced(shape, axis, sequence.length() * shape[axis]), [&](const Indices &at) {
    return data(inserted(replaced(at, axis, at[axis] % shape[axis]), 0, at[axis] / shape[axis]));
  });
}

Value stack(OpContext &op, const PackedSequence &sequence, int64_t givenAxis) {
  const size_t axis = toAxis(givenAxis, sequence.shape.size() + 1);
  const Value data = requireUniform(op, sequence);
  return op.map(inserted(drop(data.shape(), 1), axis, sequence.length()), [&](const Indices &at) {
    return data(inserted(without(at, {axis}), 0, at[axis]));
  });
}

} // namespace modelc
