// Generators that compute each element from the same element of their operands.
#include "ir/tensor/onnx_types.h"
#include "random/generators.h"

#include <fmt/format.h>

#include <cmath>

namespace modelc::test {
namespace {

/// A formula has one function, within 8 units in the last place on any target, and a few products.
constexpr double roundingsPerFunction = 16;

Operand unary(Draft &draft, const Operand &x) {
  if (draft.oneIn(2))
    return draft.move(draft.pick({"Relu", "Relu", "Neg", "Abs"}), {x});
  return draft.exact(
      draft.pick({"Floor", "Ceil", "Round", "Sign", "IsNaN", "IsInf", "Not", "BitwiseNot"}), {x});
}

Operand applyFunction(Draft &draft, const std::string &name, const Operands &operands,
                      double steepestSlope) {
  const Operand &x = operands[0];
  return draft.compute(name, operands,
                       {steepestSlope * x.error, std::max(x.largest, 1.0), roundingsPerFunction});
}

Operand function(Draft &draft, const Operand &x) {
  if (draft.oneIn(6)) {
    require(x.largest <= 8);
    return applyFunction(draft, draft.pick({"Exp", "Sinh", "Cosh"}), {x},
                         std::exp(x.largest + x.error));
  }
  const std::string name =
      draft.pick({"Tanh", "Sigmoid", "Erf", "Sin", "Cos", "Atan", "Asinh", "Softplus", "Softsign",
                  "Elu", "Selu", "Celu", "Gelu", "Gelu<approximate=\"tanh\">", "Mish", "Swish",
                  "HardSigmoid", "HardSwish", "LeakyRelu"});
  return applyFunction(draft, name, {x}, 2);
}

/// Applies a function to |x| + 1, where its slope is at most 1, so that errors do not grow.
Operand functionOfPositive(Draft &draft, const Operand &x) {
  const Operand magnitude = draft.move("Abs", {x});
  const Operand positive = add(draft, magnitude, draft.scalar(x.type, 1));
  if (draft.oneIn(2))
    return applyFunction(draft, draft.pick({"Log", "Sqrt", "Reciprocal"}), {positive}, 1);
  if (draft.oneIn(2))
    return applyFunction(draft, "Pow", {positive, draft.fresh(x.type, {}, {-4, 4})}, 1);
  const Operand dividend = partnerOf(draft, x, x.type);
  return draft.compute("Div", {dividend, positive},
                       {dividend.error + (dividend.largest * positive.error)});
}

Operand arithmetic(Draft &draft, const Operand &x) {
  Operands pair{x, partnerOf(draft, x, x.type)};
  std::swap(pair[0], pair[draft.below(2)]);
  if (draft.oneIn(3))
    return multiply(draft, pair[0], pair[1]);
  return add(draft, pair[0], pair[1], draft.pick({"Add", "Add", "Sub"}));
}

/// One operation is correctly rounded whatever its operands hold, so long as it stands alone.
Operand arithmeticOnAnything(Draft &draft, const Operand &x) {
  const Operand a = draft.input(x.type, x.shape, Contents::anything());
  const Operand b = draft.input(x.type, x.shape, Contents::anything());
  const std::string name = draft.pick({"Add", "Sub", "Mul", "Div", "Mod<fmod=1>", "Sqrt"});
  Operand result = draft.exact(name, name == "Sqrt" ? Operands{a} : Operands{a, b});
  // An addition could take the product into an FMA.
  result.isFinal = name == "Mul" && isFloat(x.type);
  return result;
}

Operand integerArithmetic(Draft &draft, const Operand &x) {
  if (draft.oneIn(5)) {
    // The results stay below 2^53, so they are exact even by way of a double.
    const Operand base = draft.exact("Mod<fmod=1>", {x, draft.scalar(x.type, 20)});
    const DType type = draft.pick({DType::Int32, DType::Int64, DType::Float32, DType::Float64});
    return draft.exact("Pow", {base, draft.fresh(type, x.shape, {0, 7, 1})});
  }
  const std::string name =
      draft.pick({"Div", "Mod", "BitwiseAnd", "BitwiseOr", "BitwiseXor",
                  "BitShift<direction=\"LEFT\">", "BitShift<direction=\"RIGHT\">"});
  return draft.exact(name, {x, partnerOf(draft, x, x.type)});
}

Operand extreme(Draft &draft, const Operand &x) {
  if (draft.oneIn(3))
    return draft.move("Clip", {x, draft.scalar(x.type, 0), draft.scalar(x.type, 6)});
  const Contents contents{.isAnything = !x.isTame()};
  const std::string name = draft.pick({"Min", "Max"});
  return draft.move(name, {x, partnerOf(draft, x, x.type, contents)});
}

Operand compare(Draft &draft, const Operand &x) {
  const std::string name = x.type == DType::Bool
                               ? draft.pick({"And", "Or", "Xor", "Equal"})
                               : draft.pick({"Equal", "Less", "Greater", "LessOrEqual"});
  return draft.exact(name, {x, partnerOf(draft, x, x.type)});
}

Operand where(Draft &draft, const Operand &x) {
  if (x.type != DType::Bool)
    return draft.move("Where", {partnerOf(draft, x, DType::Bool), x, partnerOf(draft, x, x.type)});
  const DType type = draft.pick(numberTypes());
  return draft.move("Where", {x, partnerOf(draft, x, type), partnerOf(draft, x, type)});
}

Operand convert(Draft &draft, const Operand &x) {
  const DType type = draft.pick(x.error == 0 ? allTypes() : floatTypes());
  const bool saturates = !isFloat(type) || bitWidth(type) != 8 || draft.oneIn(2);
  const std::string operation =
      fmt::format("Cast<to={}{}>", toOnnxType(type), saturates ? "" : ",saturate=0");
  return x.error == 0 ? draft.exact(operation, {x}) : draft.compute(operation, {x}, {x.error});
}

Types quantizedTypes() {
  using enum DType;
  return {Int8, Int8, Int8, UInt8, UInt8, UInt8, Int16, UInt16, Int4, UInt4, Int2, UInt2};
}

Operand quantizeToAny(Draft &draft, const Operand &x) {
  if (draft.oneIn(6) && x.isTame())
    return draft.exact("DynamicQuantizeLinear", {x}, 3)[0];
  return quantize(draft, x, draft.pick(quantizedTypes()));
}

Operand dequantizeAny(Draft &draft, const Operand &x) {
  return draft.oneIn(2) ? dequantize(draft, x) : dequantize(draft, x, draft.below(x.rank()));
}

} // namespace

Operand add(Draft &draft, const Operand &a, const Operand &b, const std::string &operation) {
  return draft.compute(operation, {a, b},
                       {a.error + b.error, a.largest + b.largest, 1, std::min(a.unit, b.unit)});
}

Operand multiply(Draft &draft, const Operand &a, const Operand &b) {
  const double inherited = (a.error * (b.largest + b.error)) + (b.error * a.largest);
  return draft.compute("Mul", {a, b}, {inherited, 0, 1, a.unit * b.unit});
}

Operand quantize(Draft &draft, const Operand &x, DType type) {
  const double scale = std::exp2(std::ilogb(std::clamp(x.largest, 1.0, 1e4)) - draft.between(2, 7));
  return draft.exact("QuantizeLinear",
                     {x, draft.scalar(x.type, scale), draft.fresh(type, {}, {0, 3})});
}

Operand dequantize(Draft &draft, const Operand &x, std::optional<int64_t> axis) {
  const Shape shape = axis ? Shape{x.shape[*axis]} : Shape{};
  return draft.exact(fmt::format("DequantizeLinear<axis={}>", axis.value_or(0)),
                     {x, draft.weight(DType::Float32, shape, {1, 2, 1.0 / 64}),
                      draft.weight(x.type, shape, {0, 3 * draft.below(2)})});
}

Generators pointwiseGenerators() {
  const Types plainTypes = concat(numberTypes(), {DType::Bool, DType::Bool});
  return {{"unary", unary, 5, plainTypes},
          {"function", function, 5, floatTypes()},
          {"function of a positive", functionOfPositive, 2, floatTypes()},
          {"arithmetic", arithmetic, 10, numberTypes(), 0, 4},
          {"arithmetic on anything", arithmeticOnAnything, 1, numberTypes()},
          {"integer arithmetic", integerArithmetic, 3, integerTypes()},
          {"extreme", extreme, 3, numberTypes()},
          {"compare", compare, 3, plainTypes},
          {"where", where, 2, plainTypes},
          {"cast", convert, 10, allTypes(), 0},
          {"quantize", quantizeToAny, 3, {DType::Float32, DType::Float32, DType::Float16}},
          {"dequantize", dequantizeAny, 3, quantizedTypes()}};
}

} // namespace modelc::test
