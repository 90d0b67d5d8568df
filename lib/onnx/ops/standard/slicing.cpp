// Operators that cut tensors apart, join them, or add to their borders.
#include "onnx/ops/standard/slicing.h"

#include "onnx/import/axes.h"
#include "onnx/import/operators.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace modelc {
namespace {

/// No tensor has an axis this long. Exporters write INT64_MAX and the like for "to the end".
constexpr int64_t beyondAnyExtent = int64_t{1} << 56;

/// One of Slice's starts or ends, as a position within [low, high].
Expr sliceBound(const Expr &bound, const Expr &extent, const Expr &low, const Expr &high) {
  if (bound.bounds().min >= beyondAnyExtent)
    return high;
  return clamp(bound.bounds().max <= -beyondAnyExtent ? low : fromEnd(bound, extent), low, high);
}

/// The first position of a slice, and the one at which it stops.
std::pair<Expr, Expr> sliceRange(const Expr &start, const Expr &end, const Expr &step,
                                 const Expr &extent) {
  const auto isModest = [](const Expr &bound) {
    return bound.bounds().min > -beyondAnyExtent && bound.bounds().max < beyondAnyExtent;
  };
  const Expr high = select(step > 0, extent, extent - 1);
  if (!provably(step > 0) || extent.isConstant() || !isModest(start))
    return {sliceBound(start, extent, 0, high),
            sliceBound(end, extent, select(step > 0, 0, -1), high)};
  // A start beyond the axis or an end before it leaves nothing, so neither needs clamping. That
  // keeps the extent simple: cropping n by one at each end leaves max(n - 2, 0).
  return {max(fromEnd(start, extent), 0),
          isModest(end) ? min(fromEnd(end, extent), extent) : sliceBound(end, extent, 0, high)};
}

Value importSlice(OpContext &op) {
  const Value x = op.input(0);
  const auto positions = [&](std::string_view attribute, size_t input) {
    return op.hasInput(input) ? op.positionInput(input) : toShape(op.attr<Ints>(attribute));
  };
  const Exprs starts = positions("starts", 1), ends = positions("ends", 2);
  const std::optional<Ints> givenAxes = op.constantsFrom("axes", 3);
  const Axes axes =
      givenAxes ? toAxes(*givenAxes, x.rank()) : axisRange(0, std::min(starts.size(), x.rank()));
  const Exprs steps = op.hasInput(4) ? op.positionInput(4) : Exprs(starts.size(), 1);
  op.require(starts.size() == axes.size() && ends.size() == axes.size() &&
                 steps.size() == axes.size(),
             "starts, ends and steps must have one entry for each of the {} axes", axes.size());

  Shape shape = x.shape();
  Exprs firsts(x.rank(), 0), strides(x.rank(), 1);
  for (const auto &[axis, start, end, givenStep] : std::views::zip(axes, starts, ends, steps)) {
    op.require(!equal(givenStep, 0), "the step on axis {} is 0", axis);
    const Expr step = clamp(givenStep, -beyondAnyExtent, beyondAnyExtent);
    const auto [first, stop] = sliceRange(start, end, step, shape[axis]);
    const Expr distance = select(step > 0, stop - first, first - stop);
    shape[axis] = op.facts().simplify(max(ceilDiv(distance, max(abs(step), 1)), 0));
    firsts[axis] = op.facts().simplify(first);
    strides[axis] = step;
  }
  return op.map(shape, [&](Indices at) {
    for (const size_t axis : axes)
      at[axis] = firsts[axis] + at[axis] * strides[axis];
    return x(at);
  });
}

Shape splitSizes(OpContext &op, const Expr &extent) {
  if (const std::optional<Exprs> sizes = op.indicesFrom("split", 1))
    return *sizes;
  const size_t count = op.outputCount();
  op.require(equal(op.attr("num_outputs", count), count), "num_outputs differs from its {} outputs",
             count);
  if (op.opset() < 18)
    return Shape(count, extent / count);
  const Expr chunk = ceilDiv(extent, count);
  return replaced(Shape(count, chunk), count - 1, extent - chunk * (count - 1));
}

Values importSplit(OpContext &op) {
  const Value x = op.input(0);
  const size_t axis = toAxis(op.attr("axis", 0), x.rank());
  const Shape sizes = splitSizes(op, x.shape()[axis]);
  op.require(sizes.size() == op.outputCount(), "it has {} outputs, but the sizes {}",
             op.outputCount(), toString(sizes));
  return split(op, x, axis, sizes);
}

/// A sum of more dynamic extents than this is long to print and to pass to kernels.
constexpr size_t mostSummedExtents = 64;

/// Concatenates in chunks if many parts have dynamic lengths. Wrapping each chunk's length in a
/// min() makes it a single term, so offsets do not grow with the number of parts before them.
Value joinInChunks(OpContext &op, const Values &parts, size_t axis) {
  std::unordered_set<Expr> extents;
  for (const Value &part : parts)
    if (!part.shape()[axis].isConstant())
      extents.insert(part.shape()[axis]);
  if (extents.size() <= mostSummedExtents)
    return op.concatenate(parts, axis);
  Values chunks;
  for (const auto some : parts | std::views::chunk(mostSummedExtents)) {
    const Value chunk = op.concatenate({some.begin(), some.end()}, axis);
    const Expr &length = chunk.shape()[axis];
    op.require(length <= largestExtent, "the joined axis is longer than {}", largestExtent);
    chunks.push_back(op.map(replaced(chunk.shape(), axis, min(length, largestExtent)), chunk));
  }
  return joinInChunks(op, chunks, axis);
}

Value importConcat(OpContext &op) { return concatenate(op, op.inputs(), op.attr("axis", 1)); }

/// The position within [0, length) that a padding mode copies to `position`.
Expr foldInside(std::string_view mode, const Expr &position, const Expr &length) {
  if (mode == "edge")
    return clamp(position, 0, length - 1);
  if (mode == "wrap")
    return position % length;
  const Expr period = max(2 * length - 2, 1), phase = position % period;
  return min(phase, period - phase);
}

Value importPad(OpContext &op) {
  const Value x = op.input(0);
  const std::string mode = op.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Exprs pads = *op.indicesFrom(op.opset() < 2 ? "paddings" : "pads", 1);
  const Axes axes = op.hasInput(3) ? toAxes(op.constantInput(3), x.rank()) : axisRange(0, x.rank());
  const Expr filler = cast(x.dtype(), op.hasInput(2) ? op.scalarInput(2) : op.attr("value", 0.0));
  op.require(pads.size() == 2 * axes.size(),
             "the pads {} must have two entries for each of {} axes", toString(pads), axes.size());

  // Negative pads crop, and what they leave is then padded.
  Shape shape = x.shape(), kept = x.shape();
  Exprs added(x.rank(), 0), cropped(x.rank(), 0);
  for (const auto &[axis, before, after] : std::views::zip(axes, pads, drop(pads, axes.size()))) {
    shape[axis] = shape[axis] + before + after;
    kept[axis] = kept[axis] + min(before, 0) + min(after, 0);
    added[axis] = max(before, 0);
    cropped[axis] = max(-before, 0);
    op.require((shape[axis] >= 0) &
                   ((kept[axis] > 0) | equal(shape[axis], 0) | (mode == "constant")),
               "the pads {} leave nothing of axis {}", toString(pads), axis);
  }
  return op.map(shape, [&](Indices at) {
    Expr inside = true;
    for (const size_t axis : axes) {
      Expr position = at[axis] - added[axis];
      if (mode == "constant")
        inside = inside & isWithin(position, kept[axis]);
      else if (shape[axis] != kept[axis])
        position = foldInside(mode, position, kept[axis]);
      at[axis] = position + cropped[axis];
    }
    return guarded(inside, x(at), filler);
  });
}

Value importTrilu(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 2);
  const Expr diagonal = op.hasInput(1) ? op.scalarInput(1) : cast(DType::Int64, 0);
  const bool isUpper = op.flag("upper", true);
  return op.map(x.shape(), [&](const Indices &at) {
    const Expr offset = cast(DType::Int64, at[x.rank() - 1] - at[x.rank() - 2]);
    return select(isUpper ? offset >= diagonal : offset <= diagonal, x(at), 0);
  });
}

} // namespace

Value sliceAt(OpContext &op, const Value &x, size_t axis, const Expr &position) {
  return op.map(without(x.shape(), {axis}),
                [&](const Indices &at) { return x(inserted(at, axis, position)); });
}

Values split(OpContext &op, const Value &x, size_t axis, const Shape &sizes) {
  Expr fits = equal(std::ranges::fold_left(sizes, Expr(0), std::plus()), x.shape()[axis]);
  for (const Expr &size : sizes)
    fits = fits & (size >= 0);
  op.require(fits, "an axis of size {} cannot be split into {} parts of sizes {}", x.shape()[axis],
             sizes.size(), toString(sizes));

  Values parts;
  Expr offset = 0;
  for (const Expr &size : sizes) {
    parts.push_back(op.map(replaced(x.shape(), axis, size), [&](const Indices &at) {
      return x(replaced(at, axis, at[axis] + offset));
    }));
    offset = offset + size;
  }
  return parts;
}

Value concatenate(OpContext &op, const Values &parts, int64_t givenAxis) {
  const Value &first = parts.front();
  const size_t axis = toAxis(givenAxis, first.rank());
  Values filled;
  for (const Value &part : parts) {
    op.require(part.dtype() == first.dtype(), "{} and {} cannot be joined", first.dtype(),
               part.dtype());
    op.require(sameShape(without(part.shape(), {axis}), without(first.shape(), {axis})) &
                   (part.rank() == first.rank()),
               "shapes {} and {} cannot be joined along axis {}", toString(first.shape()),
               toString(part.shape()), axis);
    if (!part.shape()[axis].is(0))
      filled.push_back(part);
  }
  if (filled.size() <= 1)
    return filled.empty() ? first : filled[0];
  return joinInChunks(op, filled, axis);
}

Value stack(OpContext &op, const Values &parts, int64_t axis) {
  Values layers;
  for (const Value &part : parts)
    layers.push_back(op.reshape(part, inserted(part.shape(), toAxis(axis, part.rank() + 1), 1)));
  return concatenate(op, layers, axis);
}

Operators slicingOperators() {
  return {
      {"Concat", importConcat}, {"Pad", importPad, {3}}, {"Slice", importSlice, {3}},
      {"Split", importSplit},   {"Trilu", importTrilu},
  };
}

} // namespace modelc
