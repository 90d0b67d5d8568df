#include "onnx/import/operators.h"
#include "onnx/ops/standard/formulas.h"

namespace modelc {
namespace {

template <Expr (*function)(const Expr &)> Value importFormula(OpContext &op) {
  return op.pointwise(function);
}

Value importLeakyRelu(OpContext &op) {
  const double alpha = op.attr("alpha", 0.01);
  return op.pointwise([&](const Expr &x) { return leakyRelu(x, alpha); });
}

Value importPRelu(OpContext &op) {
  const Value x = op.input(0);
  Value slope = op.input(1);
  // Before opset 7 a vector of slopes runs along the channels, not the last axis.
  if (op.opset() < 7 && slope.rank() == 1 && x.rank() > 2)
    slope = op.reshape(slope, concat(slope.shape(), Shape(x.rank() - 2, 1)));
  return op.pointwise({x, slope}, [](const Exprs &in) { return leakyRelu(in[0], in[1]); });
}

Value importThresholdedRelu(OpContext &op) {
  const double alpha = op.attr("alpha", 1.0);
  return op.pointwise([&](const Expr &x) { return thresholdedRelu(x, alpha); });
}

Value importElu(OpContext &op) {
  const double alpha = op.attr("alpha", 1.0);
  return op.pointwise([&](const Expr &x) { return elu(x, alpha); });
}

Value importSelu(OpContext &op) {
  const double alpha = op.attr("alpha", op.opset() < 6 ? 1.6732 : 1.67326319217681884765625);
  const double gamma = op.attr("gamma", op.opset() < 6 ? 1.0507 : 1.05070102214813232421875);
  return op.pointwise([&](const Expr &x) { return elu(x, alpha) * gamma; });
}

Value importCelu(OpContext &op) {
  const double alpha = op.attr("alpha", 1.0);
  return op.pointwise(
      [&](const Expr &x) { return select(x < 0, unary(Op::Expm1, x / alpha) * alpha, x); });
}

Value importHardSigmoid(OpContext &op) {
  const double alpha = op.attr("alpha", 0.2), beta = op.attr("beta", 0.5);
  return op.pointwise([&](const Expr &x) { return hardSigmoid(x, alpha, beta); });
}

Value importHardSwish(OpContext &op) {
  return op.pointwise([](const Expr &x) { return x * hardSigmoid(x, 1.0 / 6, 0.5); });
}

Value importSwish(OpContext &op) {
  const double alpha = op.attr("alpha", 1.0);
  return op.pointwise([&](const Expr &x) { return x * sigmoid(x * alpha); });
}

Value importMish(OpContext &op) {
  return op.pointwise([](const Expr &x) { return x * tanh(softplus(x)); });
}

Value importGelu(OpContext &op) {
  return op.pointwise(op.choice("approximate", {"none", "tanh"}) == "none" ? gelu : tanhGelu);
}

Value importShrink(OpContext &op) {
  const double lambda = op.attr("lambd", 0.5), bias = op.attr("bias", 0.0);
  return op.pointwise([&](const Expr &given) {
    const Expr x = isFloat(given.dtype()) ? given : cast(DType::Float64, given);
    return select(x < -lambda, x + bias, select(x > lambda, x - bias, 0));
  });
}

Value importClip(OpContext &op) {
  const auto bound = [&](std::string_view name, size_t position) -> std::optional<Expr> {
    if (op.hasInput(position))
      return widen(op.scalarInput(position));
    return op.findAttr<double>(name);
  };
  const std::optional<Expr> low = bound("min", 1), high = bound("max", 2);
  return op.pointwise([&](const Expr &x) {
    const Expr raised = low ? max(x, *low) : x;
    return high ? min(raised, *high) : raised;
  });
}

} // namespace

Operators activationOperators() {
  return {
      {"Celu", importCelu},
      {"Clip", importClip},
      {"Elu", importElu},
      {"Gelu", importGelu},
      {"HardSigmoid", importHardSigmoid},
      {"HardSwish", importHardSwish},
      {"LeakyRelu", importLeakyRelu},
      {"Mish", importMish},
      {"PRelu", importPRelu},
      {"Relu", importFormula<relu>},
      {"Selu", importSelu},
      {"Shrink", importShrink},
      {"Sigmoid", importFormula<sigmoid>},
      {"Softplus", importFormula<softplus>},
      {"Softsign", importFormula<softsign>},
      {"Swish", importSwish},
      {"ThresholdedRelu", importThresholdedRelu},
  };
}

} // namespace modelc
