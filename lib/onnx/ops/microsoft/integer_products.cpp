// Matrix products in integers, with the scales, biases and quantization around them.
#include "onnx/ops/microsoft/integer_products.h"

#include "onnx/import/axes.h"
#include "onnx/import/broadcast.h"
#include "onnx/ops/microsoft/families.h"
#include "onnx/ops/standard/inline_operator.h"
#include "onnx/ops/standard/quantization.h"
#include "onnx/ops/standard/recurrent.h"
#include "onnx/ops/standard/slicing.h"

namespace modelc::microsoft {
namespace {

Value integerSums(OpContext &op, const Quantized &a, const Quantized &b) {
  return inlineOperator(op, "MatMulInteger", {a.integers, b.integers, a.zeroPoint, b.zeroPoint});
}

/// The element of a scale or a bias that applies to the sum `at`.
Expr alongSums(OpContext &op, const Value &x, const Value &sums, const Indices &at) {
  if (x.size().is(1))
    return widen(x(Indices(x.rank(), 0)));
  requireBroadcastsTo(op, x, sums.shape());
  return widen(loadBroadcast(x, sums.shape(), at, op.facts()));
}

Quantized quantizeDynamically(OpContext &op, const Value &x) {
  const Values results = inlineOperatorOutputs(op, "DynamicQuantizeLinear", {x}, {}, 3);
  return {results[0], results[1], results[2]};
}

Value importDynamicQuantizeMatMul(OpContext &op) {
  return multiplyQuantized(op, quantizeDynamically(op, op.input(0)),
                           {op.input(1), op.input(2), op.input(3)}, op.input(4));
}

Value importMatMulIntegerToFloat(OpContext &op) {
  const Quantized a{op.input(0), op.input(2), op.input(4)},
      b{op.input(1), op.input(3), op.input(5)};
  if (a.zeroPoint.defined())
    op.scalarInput(4);
  return op.convert(a.scale.dtype(), multiplyQuantized(op, a, b, op.input(6)));
}

Value importQGemm(OpContext &op) {
  enum Input : uint8_t { A, AScale, AZeroPoint, B, BScale, BZeroPoint, C, YScale, YZeroPoint };
  const auto matrix = [&](Input first, std::string_view transposes) {
    const Value integers = op.inputOfRank(first, 2);
    return Quantized{op.flag(transposes) ? transposed(op, integers, {1, 0}) : integers,
                     op.input(first + 1), op.input(first + 2)};
  };
  op.scalarInput(AZeroPoint);
  op.require(op.hasInput(YScale) == op.hasInput(YZeroPoint),
             "it needs both y_scale and y_zero_point, or neither");
  const Quantized a = matrix(A, "transA"), b = matrix(B, "transB");
  const Value sums = integerSums(op, a, b);
  return op.map(sums.shape(), [&](const Indices &at) {
    const Expr sum =
        cast(DType::Float32,
             op.hasInput(C) ? sums(at) + alongSums(op, op.input(C), sums, at) : sums(at));
    const Expr scale =
        op.scalarInput(AScale) * op.attr("alpha", 1.0) * alongSums(op, b.scale, sums, at);
    if (!op.hasInput(YScale))
      return sum * scale;
    return quantize(op.input(YZeroPoint).dtype(), sum * (scale / op.scalarInput(YScale)),
                    op.scalarInput(YZeroPoint));
  });
}

/// The whole input sequence is quantized at once, and the hidden state anew at each time step.
Values importDynamicQuantizeLSTM(OpContext &op) {
  constexpr size_t inputWeights = 1, inputScale = 8, recurrentScale = 10;
  return lstmWithTransposedWeights(op, [&](const Value &x, size_t weights, int64_t direction) {
    const auto ofDirection = [&](size_t input) {
      const Shape &shape = op.input(weights).shape();
      if (input != weights)
        op.inputOfShape(input, op.input(input).rank() == 2 ? without(shape, {1}) : take(shape, 1),
                        "scale or zero point");
      return sliceAt(op, op.input(input), 0, direction);
    };
    const size_t scale = weights == inputWeights ? inputScale : recurrentScale;
    const Quantized a = quantizeDynamically(op, x);
    return multiplyQuantized(
        op, a, {ofDirection(weights), ofDirection(scale), ofDirection(scale + 1)}, {});
  });
}

} // namespace

Value multiplyQuantized(OpContext &op, const Quantized &a, const Quantized &b, const Value &bias) {
  const Value sums = integerSums(op, a, b);
  return op.map(sums.shape(), [&](const Indices &at) {
    const Expr scale = alongSums(op, a.scale, sums, at) * alongSums(op, b.scale, sums, at);
    const Expr real = cast(DType::Float32, sums(at)) * scale;
    return bias.defined() ? real + alongSums(op, bias, sums, at) : real;
  });
}

ContribOperators integerProductOperators() {
  return {
      {{"com.microsoft.DynamicQuantizeLSTM", importDynamicQuantizeLSTM},
       {"X: float, W: Q, R: Q, B?: float, sequence_lens?: int32, initial_h?: float, "
        "initial_c?: float, P?: float, W_scale: float, W_zero_point: Q, R_scale: float, "
        "R_zero_point: Q",
        "Y?, Y_h?, Y_c?",
        "activation_alpha?: floats, activation_beta?: floats, activations?: strings, clip?: float, "
        "direction?: string, hidden_size?: int, input_forget?: int",
        "Q: int8 uint8"}},
      {{"com.microsoft.DynamicQuantizeMatMul", importDynamicQuantizeMatMul},
       {"A: float, B: Q, b_scale: float, b_zero_point?: Q, bias?: float", "Y", "",
        "Q: int8 uint8"}},
      {{"com.microsoft.MatMulIntegerToFloat", importMatMulIntegerToFloat},
       {"A: QA, B: QB, a_scale: T, b_scale: T, a_zero_point?: QA, b_zero_point?: QB, bias?: T", "Y",
        "", "QA: int8 uint8, QB: int8 uint8, T: float16 float"}},
      {{"com.microsoft.QGemm", importQGemm},
       {"A: QA, a_scale: float, a_zero_point: QA, B: QB, b_scale: float, b_zero_point: QB, "
        "C?: int32, y_scale?: float, y_zero_point?: QY",
        "Y", "alpha?: float, transA?: int, transB?: int",
        "QA: int8 uint8, QB: int8 uint8, QY: int8 uint8"}},
  };
}

} // namespace modelc::microsoft
