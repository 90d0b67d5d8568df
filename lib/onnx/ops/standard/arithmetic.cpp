#include "onnx/import/operators.h"
#include "onnx/ops/standard/formulas.h"

#include <limits>

namespace modelc {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// Up to this exponent, repeated multiplication is about as exact as pow().
constexpr int maxMultipliedPower = 4;

template <Op operation> Value importUnary(OpContext &op) {
  return op.pointwise([](const Expr &x) { return unary(operation, x); });
}

template <Op operation> Value importBinary(OpContext &op) {
  return op.pointwise([](const Expr &a, const Expr &b) { return binary(operation, a, b); });
}

template <Op operation> Value importVariadic(OpContext &op) {
  return op.pointwise([](const Exprs &terms) { return combine(operation, terms); });
}

Value importMean(OpContext &op) {
  return op.pointwise([](const Exprs &terms) { return combine(Op::Add, terms) / terms.size(); });
}

Value importErf(OpContext &op) {
  return op.pointwise(
      [](const Expr &x) { return erf(isFloat(x.dtype()) ? x : cast(DType::Float32, x)); });
}

Value importReciprocal(OpContext &op) {
  return op.pointwise([](const Expr &x) { return 1 / x; });
}

Value importSign(OpContext &op) {
  // Zeros and NaN are their own sign.
  return op.pointwise([](const Expr &x) { return select(x > 0, 1, select(x < 0, -1, x)); });
}

Value importMod(OpContext &op) {
  const bool followsDividend = op.flag("fmod");
  return op.pointwise([&](const Expr &a, const Expr &b) {
    Expr rest = a % b;
    if (followsDividend || isUnsigned(a.dtype()))
      return rest;
    return select(((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0)), rest + b, rest);
  });
}

/// By squaring, since a double cannot hold every int64. A larger exponent overflows unless the base
/// is 0, 1 or -1, and for those pow() is exact.
Expr integerPower(const Expr &base, const Expr &exponent) {
  const Expr count = cast(DType::Int64, exponent);
  Expr result = cast(base.dtype(), 1), square = base;
  for (int bit = 1; bit < 64; bit *= 2, square = square * square)
    result = select(equal(count & bit, 0), result, result * square);
  const Expr real = binary(Op::Pow, cast(DType::Float64, base), cast(DType::Float64, exponent));
  return select((count >= 0) & (count < 64), result, cast(base.dtype(), real));
}

Expr power(const Expr &base, const Expr &exponent) {
  const auto exponentIs = [&](double value) { return cast(DType::Float64, exponent) == value; };
  for (int count = 1; count <= maxMultipliedPower; ++count)
    if (exponentIs(count))
      return combine(Op::Mul, Exprs(count, base));
  if (!isFloat(base.dtype()) && !isFloat(exponent.dtype()))
    return integerPower(base, exponent);
  if (!isFloat(base.dtype()))
    return cast(base.dtype(), power(cast(DType::Float64, base), exponent));
  if (exponentIs(-1))
    return 1 / base;
  if (exponentIs(0.5)) // pow() differs from sqrt() at -0 and at -infinity.
    return select(equal(base, -infinity), infinity, abs(sqrt(base)));
  return binary(Op::Pow, base, cast(base.dtype(), exponent));
}

Value importPow(OpContext &op) { return op.pointwise(power); }

} // namespace

Operators arithmeticOperators() {
  return {
      {"Abs", importUnary<Op::Abs>},
      {"Acos", importUnary<Op::Acos>},
      {"Acosh", importUnary<Op::Acosh>},
      {"Add", importBinary<Op::Add>},
      {"Asin", importUnary<Op::Asin>},
      {"Asinh", importUnary<Op::Asinh>},
      {"Atan", importUnary<Op::Atan>},
      {"Atanh", importUnary<Op::Atanh>},
      {"Ceil", importUnary<Op::Ceil>},
      {"Cos", importUnary<Op::Cos>},
      {"Cosh", importUnary<Op::Cosh>},
      {"Div", importBinary<Op::Div>},
      {"Erf", importErf},
      {"Exp", importUnary<Op::Exp>},
      {"Floor", importUnary<Op::Floor>},
      {"Log", importUnary<Op::Log>},
      {"Max", importVariadic<Op::Max>},
      {"Mean", importMean},
      {"Min", importVariadic<Op::Min>},
      {"Mod", importMod},
      {"Mul", importBinary<Op::Mul>},
      {"Neg", importUnary<Op::Neg>},
      {"Pow", importPow},
      {"Reciprocal", importReciprocal},
      {"Round", importUnary<Op::Round>},
      {"Sign", importSign},
      {"Sin", importUnary<Op::Sin>},
      {"Sinh", importUnary<Op::Sinh>},
      {"Sqrt", importUnary<Op::Sqrt>},
      {"Sub", importBinary<Op::Sub>},
      {"Sum", importVariadic<Op::Add>},
      {"Tan", importUnary<Op::Tan>},
      {"Tanh", importUnary<Op::Tanh>},
  };
}

} // namespace modelc
