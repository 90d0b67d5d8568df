// ONNX's early experimental operators. It has withdrawn them, or redefined them at a later opset,
// but old models have them and ONNX Runtime runs them.
#include "onnx/ops/microsoft/families.h"
#include "onnx/ops/standard/formulas.h"
#include "onnx/ops/standard/inline_operator.h"
#include "onnx/ops/standard/rows.h"

#include <algorithm>

namespace modelc::microsoft {
namespace {

Value importAffine(OpContext &op) {
  const double alpha = op.attr("alpha", 1.0), beta = op.attr("beta", 0.0);
  return op.pointwise([&](const Expr &x) { return x * alpha + beta; });
}

Value importScale(OpContext &op) {
  return op.pointwise([&](const Expr &x) { return x * op.attr("scale", 1.0); });
}

Value importScaledTanh(OpContext &op) {
  const double alpha = op.attr<double>("alpha"), beta = op.attr<double>("beta");
  return op.pointwise([&](const Expr &x) { return tanh(x * beta) * alpha; });
}

Value importParametricSoftplus(OpContext &op) {
  const double alpha = op.attr<double>("alpha"), beta = op.attr<double>("beta");
  return op.pointwise([&](const Expr &x) { return softplus(x * beta) * alpha; });
}

Value importImageScaler(OpContext &op) {
  const Value x = op.inputOfRank(0, 4);
  const Reals biases = op.findAttr<Reals>("bias").value_or(Reals{});
  if (biases.empty())
    return importScale(op);
  op.require(equal(x.shape()[1], biases.size()),
             "the image has {} channels, but there are {} biases", x.shape()[1], biases.size());
  const Value bias =
      op.fromElements(arithmeticType(x.dtype()), {biases.size()}, {biases.begin(), biases.end()});
  return op.map(x.shape(), [&](const Indices &at) {
    return cast(x.dtype(), widen(x(at)) * op.attr("scale", 1.0) + bias({at[1]}));
  });
}

Value importCrop(OpContext &op) {
  enum Border : uint8_t { Left, Top, Right, Bottom, Count };
  const Value x = op.inputOfRank(0, 4);
  const Ints border = op.attr("border", Ints(Count, 0));
  const Shape room{x.shape()[2] - border[Top], x.shape()[3] - border[Left]};
  const Shape size = op.findAttr<Ints>("scale")
                         ? toShape(op.attr("scale", Ints(2)))
                         : Shape{room[0] - border[Bottom], room[1] - border[Right]};
  op.require(std::ranges::min(border) >= 0, "the border {} cannot be negative", toString(border));
  op.require(isWithin(size[0], room[0] + 1) & isWithin(size[1], room[1] + 1),
             "a crop of {} with the border {} does not fit an image of {}", toString(size),
             toString(border), toString(drop(x.shape(), 2)));
  return op.map(concat(take(x.shape(), 2), size), [&](const Indices &at) {
    return x({at[0], at[1], at[2] + border[Top], at[3] + border[Left]});
  });
}

Value importMeanVarianceNormalization(OpContext &op) {
  const Value x = op.inputOfRank(0, 4);
  const Ints axes = op.flag("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3};
  if (op.flag("normalize_variance", true))
    return inlineOperator(op, "MeanVarianceNormalization", {x}, {{"axes", axes}});
  return inlineOperator(op, "Sub", {x, inlineOperator(op, "ReduceMean", {x}, {{"axes", axes}})});
}

} // namespace

ContribOperators experimentalOperators() {
  const auto unary = [](std::string_view attributes) {
    return Signature{"X: T", "Y", attributes, "T: float16 float double"};
  };
  return {
      {{"Affine", importAffine}, unary("alpha?: float, beta?: float")},
      {{"Crop", importCrop}, unary("border: ints, scale?: ints")},
      {aliasOf("Slice", "DynamicSlice"),
       {"data: T, starts: I, ends: I, axes?: I", "output", "",
        "T: bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float double, "
        "I: int32 int64"}},
      {{"ImageScaler", importImageScaler}, unary("bias?: floats, scale?: float")},
      {{"MeanVarianceNormalization", importMeanVarianceNormalization},
       unary("across_channels?: int, normalize_variance?: int")},
      {{"ParametricSoftplus", importParametricSoftplus}, unary("alpha: float, beta: float")},
      {{"Scale", importScale}, unary("scale?: float")},
      {{"ScaledTanh", importScaledTanh}, unary("alpha: float, beta: float")},
      {aliasOf("ThresholdedRelu", "ThresholdedRelu"), unary("alpha?: float")},
  };
}

} // namespace modelc::microsoft
