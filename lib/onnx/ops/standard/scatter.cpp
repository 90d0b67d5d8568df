// Operators that write at positions which the data gives.
#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/sliding.h"

namespace modelc {
namespace {

std::optional<Op> combinerOf(const OpContext &op) {
  const std::string name = op.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (name == "none")
    return std::nullopt;
  if (op.input(0).dtype() == DType::Bool)
    return name == "add" || name == "max" ? Op::Or : Op::And;
  return name == "add" ? Op::Add : name == "mul" ? Op::Mul : name == "max" ? Op::Max : Op::Min;
}

/// An element of the indices, which are input 1, as a checked position along an axis.
Expr positionOf(OpContext &op, const Expr &index, const Expr &extent, const Value &updates) {
  return op.checkedIndex(op.input(1), fromEnd(cast(DType::Index, index), extent), extent,
                         updates.size());
}

Value importScatterElements(OpContext &op) {
  const Value data = op.input(0), indices = op.inputOfRank(1, data.rank());
  const Value updates = op.inputOfShape(2, indices.shape(), "tensor of updates");
  const size_t axis = toAxis(op.attr("axis", 0), data.rank());
  for (size_t other = 0; other < data.rank(); ++other)
    op.require((indices.shape()[other] <= data.shape()[other]) | (other == axis),
               "the indices are larger than the data along axis {}", other);
  const auto update = [&](const Indices &line, const Indices &along) {
    const Indices at = inserted(line, axis, along[0]);
    const Expr position = positionOf(op, indices(at), data.shape()[axis], updates);
    return Builder::Update{replaced(at, axis, position), updates(at)};
  };
  return op.scatter(data, without(indices.shape(), {axis}), {indices.shape()[axis]}, combinerOf(op),
                    update);
}

Value importScatterND(OpContext &op) {
  const Value data = op.input(0), indices = op.inputOfRankAtLeast(1, 1);
  const int64_t depth = indices.shape().back().asInteger().value_or(-1);
  op.require(depth >= 0 && depth <= std::ssize(data.shape()),
             "the last axis of the indices must have a fixed size that the data has axes for");
  const Shape points = take(indices.shape(), indices.rank() - 1), slice = drop(data.shape(), depth);
  const Value updates = op.inputOfShape(2, concat(points, slice), "tensor of updates");
  const auto update = [&](const Indices &within, const Indices &point) {
    Indices target;
    for (int64_t i = 0; i < depth; ++i)
      target.push_back(positionOf(op, indices(concat(point, {i})), data.shape()[i], updates));
    return Builder::Update{concat(target, within), updates(concat(point, within))};
  };
  return op.scatter(data, slice, points, combinerOf(op), update);
}

/// The indices count through the image that the windows cover, which `output_shape` then pads. If
/// that is smaller, they count through it instead. See also unpoolIntoPooledImage().
Value importMaxUnpool(OpContext &op) {
  const Value x = op.inputOfRankAtLeast(0, 3);
  const Value indices = op.inputOfShape(1, x.shape(), "tensor of indices");
  const Shape kernel = toShape(op.attr<Ints>("kernel_shape"));
  op.require(kernel.size() + 2 == x.rank(), "the kernel needs a size for each spatial axis");
  Shape covered = take(x.shape(), 2);
  for (const Slide &slide : readSlides(op, kernel)) {
    const Expr windows = x.shape()[covered.size()];
    covered.push_back(slide.position(windows - 1, slide.kernel) - slide.padAfter);
    op.require(covered.back() >= 0, "the padding is larger than the image");
  }
  const Shape shape = op.hasInput(2) ? op.shapeInput(2) : covered;
  op.require(shape.size() == x.rank(), "the output shape must have {} entries", x.rank());
  Expr fits = true;
  for (size_t axis = 0; axis < x.rank(); ++axis)
    fits = fits & (covered[axis] <= shape[axis]);
  Shape counted;
  for (size_t axis = 0; axis < x.rank(); ++axis)
    counted.push_back(select(fits, covered[axis], shape[axis]));

  const Value zeros = op.map(shape, [&](const Indices &) { return cast(x.dtype(), 0); });
  return op.scatter(zeros, {}, x.shape(), std::nullopt, [&](const Indices &, const Indices &at) {
    const Expr position = op.checkedIndex(indices, indices(at), product(counted), x.size());
    return Builder::Update{unflatten(position, counted), x(at)};
  });
}

} // namespace

Operators scatterOperators() {
  return {
      {"MaxUnpool", importMaxUnpool},
      {"Scatter", importScatterElements},
      {"ScatterElements", importScatterElements},
      {"ScatterND", importScatterND},
  };
}

} // namespace modelc
