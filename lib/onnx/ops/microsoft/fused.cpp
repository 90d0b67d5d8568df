// Activations and products that ONNX Runtime's optimizer has merged with their neighbours.
#include "onnx/import/axes.h"
#include "onnx/import/broadcast.h"
#include "onnx/ops/microsoft/families.h"
#include "onnx/ops/standard/formulas.h"
#include "onnx/ops/standard/inline_operator.h"
#include "onnx/ops/standard/matmul.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace modelc::microsoft {
namespace {

template <Expr (*function)(const Expr &)> Value importBiasedActivation(OpContext &op) {
  if (!op.hasInput(1))
    return op.pointwise(function);
  op.inputOfShape(1, {op.inputOfRankAtLeast(0, 1).shape().back()}, "bias");
  return op.pointwise([](const Expr &x, const Expr &bias) { return function(x + bias); });
}

Value importQuickGelu(OpContext &op) {
  return inlineOperator(op, "Swish", {op.input(0)}, {{"alpha", op.attr("alpha", 1.702)}});
}

/// Input 0 or 1 of FusedMatMul, which its attributes call A or B.
Value arrangedOperand(OpContext &op, size_t input, const std::string &letter) {
  const bool movesRows = op.flag("transBatch" + letter);
  const Value x = op.inputOfRankAtLeast(input, movesRows ? 3 : 0);
  Ints order(x.rank());
  std::ranges::iota(order, 0);
  if (movesRows) // From [rows, batch..., columns].
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (op.flag("trans" + letter) && x.rank() >= 2)
    std::swap(order[x.rank() - 2], order.back());
  return std::ranges::is_sorted(order) ? x : transposed(op, x, order);
}

Value importFusedMatMul(OpContext &op) {
  const Value a = arrangedOperand(op, 0, "A"), b = arrangedOperand(op, 1, "B");
  const Value product = multiplyMatrices(op, a, b);
  const double alpha = op.attr("alpha", 1.0);
  if (alpha == 1)
    return op.convert(a.dtype(), product);
  return op.map(product.shape(),
                [&](const Indices &at) { return cast(a.dtype(), product(at) * alpha); });
}

bool hasActivation(const OpContext &op) {
  return !op.findAttr<std::string>("activation").value_or("").empty();
}

Value importFusedConv(OpContext &op) {
  // Each activation, with the attributes that activation_params stands for.
  static const std::map<std::string, Strings> parameterNames{{"Clip", {"min", "max"}},
                                                             {"HardSigmoid", {"alpha", "beta"}},
                                                             {"HardSwish", {}},
                                                             {"LeakyRelu", {"alpha"}},
                                                             {"Relu", {}},
                                                             {"Sigmoid", {}},
                                                             {"Tanh", {}}};
  Value y =
      inlineOperator(op, "Conv", {op.input(0), op.input(1), op.input(2)}, op.source().attributes);
  if (op.hasInput(3))
    y = inlineOperator(op, "Add", {y, op.inputOfShape(3, y.shape(), "summand")});
  if (!hasActivation(op))
    return y;

  const std::string activation =
      op.choice("activation", parameterNames | std::views::keys | std::ranges::to<Strings>());
  const Strings &names = parameterNames.at(activation);
  const Reals parameters = op.findAttr<Reals>("activation_params").value_or(Reals{});
  op.require(names.empty() || parameters.size() == names.size(),
             "{} takes {} activation_params, not {}", activation, names.size(), parameters.size());
  Attributes attributes;
  for (const auto &[name, value] : std::views::zip(names, parameters))
    attributes.emplace(name, value);
  return inlineOperator(op, activation, {y}, attributes);
}

Value importFusedGemm(OpContext &op) {
  Value y = inlineOperator(op, "Gemm", op.inputs(), op.source().attributes);
  if (!hasActivation(op))
    return y;
  const std::string activation = op.choice(
      "activation", {"Elu", "HardSigmoid", "LeakyRelu", "ParametricSoftplus", "Relu", "ScaledTanh",
                     "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
  Attributes attributes;
  for (const std::string name : {"alpha", "beta", "gamma"})
    if (const std::optional<double> value = op.findAttr<double>("activation_" + name))
      attributes.emplace(name, *value);
  return inlineOperator(op, activation, {y}, attributes);
}

} // namespace

ContribOperators fusedOperators() {
  constexpr std::string_view floats = "T: float16 bfloat16 float double";
  return {
      {{"com.microsoft.BiasGelu", importBiasedActivation<gelu>}, {"A: T, B: T", "C", "", floats}},
      {{"com.microsoft.FastGelu", importBiasedActivation<tanhGelu>},
       {"X: T, bias?: T", "Y", "", floats}},
      {{"com.microsoft.FusedConv", importFusedConv},
       {"X: T, W: T, B?: T, Z?: T", "Y",
        "activation?: string, activation_params?: floats, auto_pad?: string, dilations?: ints, "
        "group?: int, kernel_shape?: ints, pads?: ints, strides?: ints",
        floats}},
      {{"com.microsoft.FusedGemm", importFusedGemm},
       {"A: T, B: T, C?: T", "Y",
        "activation?: string, activation_alpha?: float, activation_beta?: float, "
        "activation_gamma?: float, alpha?: float, beta?: float, transA?: int, transB?: int",
        floats}},
      {{"com.microsoft.FusedMatMul", importFusedMatMul},
       {"A: T, B: T", "Y",
        "alpha?: float, transA?: int, transB?: int, transBatchA?: int, transBatchB?: int", floats}},
      {{"com.microsoft.Gelu", importBiasedActivation<gelu>}, {"X: T", "Y", "", floats}},
      {{"com.microsoft.QuickGelu", importQuickGelu}, {"X: T", "Y", "alpha?: float", floats}},
      {{"com.microsoft.TransposeMatMul", importFusedMatMul},
       {"A: T, B: T", "Y", "alpha?: float, transA?: int, transB?: int", floats}},
  };
}

} // namespace modelc::microsoft
