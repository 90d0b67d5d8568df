// The coefficients are minimax fits for relative error over the ranges stated, lowest power first.
#include "cpu/loops/vector_math.h"

#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"

#include <array>
#include <limits>
#include <numbers>
#include <ranges>

namespace modelc::cpu {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// ln 2 in two parts. The first has few bits, so its product with an exponent is exact.
constexpr double ln2High = 0.693359375;
constexpr double ln2Low = std::numbers::ln2 - ln2High;
constexpr int64_t mantissaBits = 23;
constexpr int64_t exponentBias = 127;

Expr bitsOf(const Expr &x) { return bitcast(DType::Int32, cast(DType::Float32, x)); }
Expr fromBits(const Expr &bits) { return bitcast(DType::Float32, bits); }
/// From an exponent with its bias, in the low nine bits.
Expr powerOfTwo(const Expr &biased) { return fromBits(biased << mantissaBits); }
Expr oneWithSignOf(const Expr &x) { return fromBits((bitsOf(x) & bitsOf(-0.0)) | bitsOf(1.0)); }

Expr polynomial(const Expr &x, std::span<const double> coefficients) {
  Expr sum = coefficients.back();
  for (const double coefficient : coefficients | std::views::reverse | std::views::drop(1))
    sum = sum * x + coefficient;
  return sum;
}

/// (exp(r) - 1 - r) / r² for |r| <= ln(2) / 2.
Expr expRemainder(const Expr &r) {
  constexpr std::array fit{0.499999982, 0.166665435, 0.0416672004, 0.00836653816, 0.0013882518};
  return polynomial(r, fit);
}

/// exp(x) as 2^n * mantissa, where the mantissa is exp(x - n ln 2).
struct Exponential {
  /// Holds n plus a bias in its low bits.
  Expr bits;
  Expr mantissa;
};

Exponential splitExp(const Expr &x, int64_t bias) {
  const double rounder = floatRounder + bias;
  const Expr shifted = x * std::numbers::log2e + rounder;
  const Expr n = shifted - rounder;
  const Expr r = n * -ln2Low + (n * -ln2High + x);
  return {bitsOf(shifted), (expRemainder(r) * r + 1.0) * r + 1.0};
}

Expr expandExp(const Expr &x) {
  // A product that underflows is slow on some CPUs, and masked attention scores would make many.
  const Expr vanishes = x < -104.0;
  const auto [bits, mantissa] = splitExp(select(vanishes, 0, min(x, 89.0)), 2 * exponentBias);
  // 2^n may itself overflow or be subnormal, so it is applied in halves.
  const Expr half = bits >> 1;
  return select(vanishes, 0, mantissa * powerOfTwo(half) * powerOfTwo(bits - half));
}

/// 1 / (1 + exp(t)). A tiny exp(t) is lost in the sum, and near overflow the result is subnormal,
/// so 2^n needs no care.
Expr expandLogistic(const Expr &t) {
  const auto [bits, mantissa] = splitExp(clamp(t, -30.0, 89.0), exponentBias);
  return 1.0 / (mantissa * powerOfTwo(bits) + 1.0);
}

Expr findLogistic(const Expr &e) {
  const auto isOne = [](const Expr &x) { return uniformValue(x) == cast(DType::Float32, 1); };
  if (e.op() != Op::Div || !isOne(e.operand(0)) || e.operand(1).op() != Op::Add)
    return e;
  const Exprs &terms = e.operand(1).operands();
  return isOne(terms[0]) && terms[1].op() == Op::Exp ? expandLogistic(terms[1].operand(0)) : e;
}

Expr expandExpm1(const Expr &x) {
  return select(abs(x) < std::numbers::ln2 / 2, (expRemainder(x) * x + 1.0) * x,
                expandExp(x) - 1.0);
}

/// log(x) = n ln 2 + log(1 + f), with 1 + f between √½ and √2.
Expr expandLog(const Expr &x) {
  // (log(1 + f) - f + f² / 2) / f³.
  constexpr std::array fit{0.333333317, -0.25000821,  0.200012269, -0.166233573,
                           0.142017582, -0.131601831, 0.127615756, -0.0763449302};
  const Expr isSubnormal = x < static_cast<double>(std::numeric_limits<float>::min());
  const Expr bits = bitsOf(select(isSubnormal, x * 0x1p23, x));
  const Expr exponent = (bits - bitsOf(std::numbers::sqrt2 / 2)) >> mantissaBits;
  const Expr f = fromBits(bits - (exponent << mantissaBits)) - 1.0;
  const Expr n = cast(DType::Float32, select(isSubnormal, exponent - mantissaBits, exponent));
  const Expr result = n * ln2High + (f + ((polynomial(f, fit) * f - 0.5) * (f * f) + n * ln2Low));
  const Expr special =
      select(x < 0, std::numeric_limits<double>::quiet_NaN(), select(equal(x, 0), -infinity, x));
  return select((x > 0) & (x < infinity), result, special);
}

/// The quotient makes up for the rounding of 1 + x.
Expr expandLog1p(const Expr &x) {
  const Expr sum = x + 1.0;
  return select(equal(sum, 1) | equal(x, infinity), x, expandLog(sum) * (x / (sum - 1.0)));
}

/// An odd function that is x P(x²) / Q(x²) up to `limit`, and rounds to ±1 from there on.
Expr saturating(const Expr &x, double limit, std::span<const double> p, std::span<const double> q) {
  const Expr square = x * x;
  const Expr inside = clamp(x * polynomial(square, p) / polynomial(square, q), -1.0, 1.0);
  return select(abs(x) > limit, oneWithSignOf(x), inside);
}

Expr expandTanh(const Expr &x) {
  constexpr std::array p{1.0, 0.133826874, 0.00349745789, 2.06358257e-05, 1.33842951e-08};
  constexpr std::array q{1.0, 0.467160087, 0.0258843617, 0.000328851768, 7.79025095e-07};
  return saturating(x, 9.02, p, q);
}

Expr expandErf(const Expr &x) {
  constexpr std::array p{1.12837917,    0.189879679,    0.0526793314,
                         0.00374284574, 0.000284339372, 2.05388418e-06};
  constexpr std::array q{1.0,          0.501609427,   0.113891447,
                         0.0149240198, 0.00115693339, 3.81022891e-05};
  return saturating(x, 3.92, p, q);
}

Expr expandFunction(const Expr &e) {
  if (e.dtype() != DType::Float32)
    return e;
  // clang-format off
  switch (e.op()) {
  case Op::Exp: return expandExp(e.operand(0));
  case Op::Expm1: return expandExpm1(e.operand(0));
  case Op::Log: return expandLog(e.operand(0));
  case Op::Log1p: return expandLog1p(e.operand(0));
  case Op::Tanh: return expandTanh(e.operand(0));
  case Op::Erf: return expandErf(e.operand(0));
  default: return e;
  }
  // clang-format on
}

} // namespace

Expr expandMath(const Expr &e) { return rewrite(rewrite(e, findLogistic), expandFunction); }

} // namespace modelc::cpu
