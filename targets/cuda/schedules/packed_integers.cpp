#include "cuda/schedules/packed_integers.h"

#include "cuda/schedules/access.h"
#include "fusion/precision.h"
#include "ir/expr/product_operand.h"

#include <cmath>

namespace modelc::cuda {
namespace {

constexpr int mantissaBits = 23, exponentBias = 127, wordBits = 32;

/// An unsigned field of a word, less `zeroPoint`. The field stays where it is, and gets the
/// exponent at which its lowest bit is worth 1. Subtracting that power of two is exact.
Expr fieldAsFloat(KernelBuilder &b, const Expr &word, int position, int bits,
                  const Expr &zeroPoint) {
  constexpr int half = wordBits / 2;
  const int shift = position % half, power = mantissaBits - shift;
  const Intrinsic unpack{
      .function = "maskAndSet",
      .arguments = {position < half ? word : word >> half},
      .immediates = {((1 << bits) - 1) << shift, (exponentBias + power) << mantissaBits}};
  return b.call(unpack, "field", DType::Float32) - (zeroPoint + std::ldexp(1.0, power));
}

} // namespace

std::optional<PackedIntegers> PackedIntegers::of(const Gemm &gemm, Precision precision) {
  const ProductOperand form = analyzeOperand(gemm.rhs);
  if (!form.isQuantized || !form.stored.source().constant() || !isInteger(form.stored.dtype()) ||
      form.isPadded || !form.isCenteredByte() || form.zeroPoints.size() > 1 ||
      form.scales.size() > 1)
    return std::nullopt;
  const Expr number = cast(DType::Int32, cast(arithmeticType(form.stored.dtype()), form.stored));
  const Expr zeroPoint = form.zeroPoints.empty() ? cast(DType::Int32, 0) : form.zeroPoints[0];
  const Expr scale = form.scales.empty() ? cast(DType::Float32, 1) : form.scales[0];
  if (zeroPoint.dtype() != DType::Int32 || scale.dtype() != DType::Float32)
    return std::nullopt;
  const Expr centered = cast(DType::Float32, form.zeroPoints.empty() ? number : number - zeroPoint);
  const Expr rebuilt = form.scales.empty() ? centered : centered * scale;
  const Matrix numbers{gemm.batches, {gemm.column}, gemm.reduced, form.stored};
  const bool isSame = precision == Precision::Fp32
                          ? rebuilt == gemm.rhs
                          : withoutRounding(rebuilt) == withoutRounding(gemm.rhs);
  if (!isSame || !predicateOf(form.stored).is(1) || !isCopyable(numbers))
    return std::nullopt;
  return PackedIntegers(numbers, cast(DType::Float32, zeroPoint), scale);
}

int PackedIntegers::runLength() const {
  return static_cast<int>(8 * wideAccessBytes / bitWidth(numbers.element.dtype()));
}

Address PackedIntegers::addressOf(const Expr &column, const Expr &run) const {
  const Expr first = numbers.at(0, column, run * runLength());
  return {first.source(), offsetOf(first) / (runLength() / wideAccessBytes)};
}

Expr PackedIntegers::loadRun(KernelBuilder &b, const Expr &column, const Expr &run) const {
  return b.call({"loadWords", {addressOf(column, run)}}, "words", DType::UInt32, 4);
}

void PackedIntegers::prefetchRun(KernelBuilder &b, const Expr &column, const Expr &run) const {
  b.call({"prefetch", {addressOf(column, run)}});
}

Expr PackedIntegers::dot(KernelBuilder &b, const Expr &words, const Expr &column, const Expr &run,
                         const Exprs &floats) const {
  const DType type = numbers.element.dtype();
  const int bits = static_cast<int>(bitWidth(type));
  // Inverting the sign bit makes a signed number an unsigned one that is this much more.
  const int64_t bias = isSigned(type) ? 1 << (bits - 1) : 0;
  const int64_t signBits = bias * (int64_t{0xffffffff} / ((1 << bits) - 1));
  const auto parameterAt = [&](const Expr &parameter, int i) {
    Matrix matrix = numbers;
    matrix.element = parameter;
    return matrix.at(0, column, run * runLength() + i);
  };

  Expr total, unscaled;
  for (int i = 0; i < runLength(); ++i) {
    const Expr word = extract(words, i * bits / wordBits);
    const Expr term =
        floats[i] * fieldAsFloat(b, bias == 0 ? word : word ^ signBits, i * bits % wordBits, bits,
                                 parameterAt(zeroPoint, i) + bias);
    unscaled = unscaled.defined() ? unscaled + term : term;
    // Neighbours with one scale are scaled together.
    if (const Expr factor = parameterAt(scale, i);
        i + 1 == runLength() || factor != parameterAt(scale, i + 1)) {
      const Expr scaled = std::exchange(unscaled, {}) * factor;
      total = total.defined() ? total + scaled : scaled;
    }
  }
  return total;
}

} // namespace modelc::cuda
