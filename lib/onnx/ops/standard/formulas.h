// Scalar formulas that several families of operators share.
#pragma once

#include "ir/expr/combine.h"
#include "ir/tensor/float_format.h"

#include <numbers>

namespace modelc {

/// Converts a float to an integer or a small float type, or to the nearer end of its finite range.
inline Expr saturate(DType type, const Expr &x) {
  if (const std::optional<FloatFormat> format = formatOf(type)) {
    const double largest = format->decode(format->largest);
    return cast(type, clamp(x, -largest, largest));
  }
  const auto limit = [&](Scalar value) { return cast(x.dtype(), constant(type, value)); };
  return cast(type, clamp(x, limit(lowestValue(type)), limit(highestValue(type))));
}

inline Expr sigmoid(const Expr &x) { return 1 / (1 + exp(-x)); }
inline Expr relu(const Expr &x) { return max(x, 0); }
inline Expr softsign(const Expr &x) { return x / (1 + abs(x)); }
/// log(1 + exp(x)), in a form that does not overflow.
inline Expr softplus(const Expr &x) { return max(x, 0) + unary(Op::Log1p, exp(-abs(x))); }

inline Expr gelu(const Expr &x) { return x * 0.5 * (erf(x * (1 / std::numbers::sqrt2)) + 1); }
inline Expr tanhGelu(const Expr &x) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  return x * 0.5 * (tanh((x + x * x * x * 0.044715) * (sqrt2 * inv_sqrtpi)) + 1);
}

inline Expr leakyRelu(const Expr &x, const Expr &alpha) { return select(x < 0, x * alpha, x); }
inline Expr thresholdedRelu(const Expr &x, double alpha) { return select(x > alpha, x, 0); }
inline Expr elu(const Expr &x, double alpha) {
  return select(x < 0, unary(Op::Expm1, x) * alpha, x);
}
inline Expr hardSigmoid(const Expr &x, double alpha, double beta) {
  return clamp(x * alpha + beta, 0, 1);
}

} // namespace modelc
