// Operators on quantized tensors. Most dequantize, apply ONNX's own operator and quantize, which
// fuses into one kernel that reads and writes bytes.
#include "onnx/ops/microsoft/families.h"
#include "onnx/ops/standard/inline_operator.h"
#include "onnx/ops/standard/quantization.h"
#include "onnx/ops/standard/slicing.h"
#include "onnx/ops/standard/sliding.h"
#include "support/text.h"

#include <algorithm>
#include <numeric>

namespace modelc::microsoft {
namespace {

Expr zeroPointAt(OpContext &op, size_t input) {
  return op.hasInput(input) ? op.scalarInput(input) : 0;
}

/// The input at `position`, whose scale and zero point follow it.
Value dequantized(OpContext &op, size_t position) {
  op.scalarInput(position + 1);
  zeroPointAt(op, position + 2);
  return inlineOperator(op, "DequantizeLinear",
                        {op.input(position), op.input(position + 1), op.input(position + 2)});
}

/// Quantizes with the input at position `scale`, and the zero point that follows it.
Value quantized(OpContext &op, const Value &real, size_t scale) {
  const DType type = op.input(op.hasInput(scale + 1) ? scale + 1 : 0).dtype();
  return op.map(real.shape(), [&](const Indices &at) {
    return quantize(type, real(at) / op.scalarInput(scale), zeroPointAt(op, scale + 1));
  });
}

/// Applies a function of images [N, C, spatial...] to `x`, whose channels may come last instead.
Value withChannelsFirst(OpContext &op, const Value &x, bool channelsAreLast,
                        const std::function<Value(const Value &)> &function) {
  if (!channelsAreLast)
    return function(x);
  op.inputOfRankAtLeast(0, 3);
  Ints forward(x.rank());
  std::ranges::iota(forward, 0);
  Ints back = forward;
  std::rotate(forward.begin() + 1, forward.end() - 1, forward.end());
  std::rotate(back.begin() + 1, back.begin() + 2, back.end());
  return transposed(op, function(transposed(op, x, forward)), back);
}

/// "Add" for com.microsoft.QLinearAdd.
std::string realOperator(const OpContext &op) {
  return op.source().opType.substr(std::string_view("com.microsoft.QLinear").size());
}

Value applyRealOperator(OpContext &op, const Value &x) {
  return inlineOperator(op, realOperator(op), {x}, op.source().attributes);
}

/// Unlike AveragePool, this counts a window's overhang under ceil_mode as padding.
Value averagePool(OpContext &op, const Value &x) {
  Value plain = applyRealOperator(op, x);
  const std::string autoPad = autoPadOf(op);
  if (!op.flag("ceil_mode") || !op.flag("count_include_pad") || autoPad.starts_with("SAME"))
    return plain;
  const size_t rank = x.rank() - 2;
  const Ints strides = op.attr("strides", Ints(rank, 1));
  Ints pads = autoPad == "VALID" ? Ints(2 * rank) : op.attr("pads", Ints(2 * rank));
  for (size_t axis = 0; axis < rank; ++axis)
    pads[rank + axis] += strides[axis] - 1;
  const Attributes attributes{{"kernel_shape", op.attr<Ints>("kernel_shape")},
                              {"strides", strides},
                              {"pads", pads},
                              {"count_include_pad", int64_t{1}}};
  return op.map(plain.shape(), inlineOperator(op, "AveragePool", {x}, attributes));
}

template <Value (*function)(OpContext &, const Value &) = applyRealOperator>
Value importUnary(OpContext &op) {
  return withChannelsFirst(op, dequantized(op, 0), op.flag("channels_last"),
                           [&](const Value &x) { return quantized(op, function(op, x), 3); });
}

Value importBinary(OpContext &op) {
  return quantized(
      op, inlineOperator(op, realOperator(op), {dequantized(op, 0), dequantized(op, 3)}), 6);
}

Value importWhere(OpContext &op) {
  const Values operands{op.input(0), dequantized(op, 1), dequantized(op, 4)};
  return quantized(op, inlineOperator(op, "Where", operands), 7);
}

Value importSoftmax(OpContext &op) {
  const int64_t opset = std::clamp<int64_t>(op.attr<int64_t>("opset"), 1, latestOpset);
  const Value shares = inlineOperatorOutputs(op, "Softmax", {dequantized(op, 0)},
                                             {{"axis", op.attr("axis", -1)}}, 1, opset)[0];
  // ONNX Runtime multiplies by floor(1 / scale). For its quantizer's scale, 1/256, that is exact.
  return op.map(shares.shape(), [&](const Indices &at) {
    return quantize(op.input(0).dtype(), shares(at) * floor(1 / op.scalarInput(3)),
                    op.scalarInput(4));
  });
}

Value importConcat(OpContext &op) {
  op.require(op.inputs().size() % 3 == 2, "each tensor must come with a scale and a zero point");
  const DType type = op.input(1).dtype();
  Values parts;
  for (size_t i = 2; i < op.inputs().size(); i += 3) {
    op.require(op.input(i).dtype() == type && op.input(i + 1).dtype() == DType::Float32 &&
                   op.input(i + 2).dtype() == type,
               "'{}' and its zero point must be {}, and its scale float32",
               printable(op.input(i).name()), type);
    parts.push_back(quantized(op, dequantized(op, i), 0));
  }
  return concatenate(op, parts, op.attr<int64_t>("axis"));
}

Value importConv(OpContext &op) {
  return withChannelsFirst(op, op.input(0), op.flag("channels_last"), [&](const Value &image) {
    Values inputs = op.inputs();
    inputs[0] = image;
    return inlineOperator(op, "QLinearConv", inputs, op.source().attributes);
  });
}

Value importNhwcMaxPool(OpContext &op) {
  return withChannelsFirst(op, op.input(0), true, [&](const Value &image) {
    return inlineOperator(op, "MaxPool", {image}, op.source().attributes);
  });
}

} // namespace

ContribOperators qLinearOperators() {
  constexpr std::string_view bytes = "Q: int8 uint8";
  const auto unary = [&](std::string_view attributes) {
    return Signature{"X: Q, X_scale: float, X_zero_point?: Q, Y_scale: float, Y_zero_point?: Q",
                     "Y", attributes, bytes};
  };
  const Signature binary{"A: Q, A_scale: float, A_zero_point?: Q, B: Q, B_scale: float, "
                         "B_zero_point?: Q, C_scale: float, C_zero_point?: Q",
                         "C", "", bytes};
  return {
      {aliasOf("DequantizeLinear", "com.microsoft.DequantizeLinear"),
       {"x: Q, x_scale: T, x_zero_point?: Q", "y", "axis?: int",
        "Q: int4 uint4 int8 uint8 int16 uint16 int32, T: float16 float"}},
      {aliasOf("QuantizeLinear", "com.microsoft.QuantizeLinear"),
       {"x: T, y_scale: T, y_zero_point?: Q", "y", "axis?: int",
        "Q: int4 uint4 int8 uint8 int16 uint16, T: float16 float"}},
      {{"com.microsoft.NhwcMaxPool", importNhwcMaxPool},
       {"x: Q", "y",
        "auto_pad?: string, ceil_mode?: int, dilations?: ints, kernel_shape: ints, pads?: ints, "
        "strides?: ints",
        bytes}},
      {{"com.microsoft.QLinearAdd", importBinary}, binary},
      {{"com.microsoft.QLinearAveragePool", importUnary<averagePool>},
       unary("auto_pad?: string, ceil_mode?: int, channels_last?: int, count_include_pad?: int, "
             "kernel_shape: ints, pads?: ints, strides?: ints")},
      {{"com.microsoft.QLinearConcat", importConcat},
       {"Y_scale: float, Y_zero_point: Q, inputs...: V", "Y", "axis: int",
        "Q: int8 uint8, V: int8 uint8 float"}},
      {{"com.microsoft.QLinearConv", importConv},
       {"x: QX, x_scale: float, x_zero_point: QX, w: QW, w_scale: float, w_zero_point: QW, "
        "y_scale: float, y_zero_point: QY, B?: int32",
        "y",
        "auto_pad?: string, channels_last?: int, dilations?: ints, group?: int, "
        "kernel_shape?: ints, pads?: ints, strides?: ints",
        "QX: int8 uint8, QW: int8 uint8, QY: int8 uint8"}},
      {{"com.microsoft.QLinearGlobalAveragePool", importUnary<>}, unary("channels_last?: int")},
      {{"com.microsoft.QLinearLeakyRelu", importUnary<>}, unary("alpha?: float")},
      {{"com.microsoft.QLinearMul", importBinary}, binary},
      {{"com.microsoft.QLinearSigmoid", importUnary<>}, unary("")},
      {{"com.microsoft.QLinearSoftmax", importSoftmax},
       {"X: Q, X_scale: float, x_zero_point?: Q, y_scale: float, y_zero_point: Q", "Y",
        "axis?: int, opset: int", bytes}},
      {{"com.microsoft.QLinearWhere", importWhere},
       {"condition: bool, X: Q, x_scale: float, x_zero_point: Q, Y: Q, y_scale: float, "
        "y_zero_point: Q, z_scale: float, z_zero_point: Q",
        "Z", "", bytes}},
  };
}

} // namespace modelc::microsoft
