#include "kernel/storage_cast.h"

#include "ir/tensor/float_format.h"

#include <bit>

namespace modelc {
namespace {

// float32's own format.
constexpr int mantissaBits = 23;
constexpr int64_t bias = 127;
constexpr int signPosition = 31;
constexpr int64_t magnitudeMask = 0x7fffffff;
constexpr int64_t infinityBits = 0x7f800000;
constexpr int64_t nanBits = 0x7fc00000;

Expr bitsOf(const Expr &x) { return bitcast(DType::UInt32, cast(DType::Float32, x)); }
Expr fromBits(const Expr &bits) { return bitcast(DType::Float32, bits); }

/// Drops the low `count` bits, rounding to the nearest and ties to even.
Expr roundOff(const Expr &bits, int count) {
  return (bits + ((int64_t{1} << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

// How far each field moves between the format and float32.
int signShift(const FloatFormat &format) { return signPosition - std::countr_zero(format.signBit); }
int mantissaShift(const FloatFormat &format) { return mantissaBits - format.mantissaBits; }
int64_t exponentOffset(const FloatFormat &format) { return (bias - format.bias) << mantissaBits; }

Expr decode(const FloatFormat &format, const Expr &code) {
  const Expr magnitude = code & (format.signBit - 1);
  const Expr normal = (magnitude << mantissaShift(format)) + exponentOffset(format);
  const Expr steps = cast(DType::Float32, cast(DType::Int32, magnitude));
  Expr bits =
      select(magnitude < (1 << format.mantissaBits), bitsOf(steps * format.smallestStep()), normal);
  // With all exponent bits set, the mantissa tells infinity from NaN, as in float32.
  if (!format.hasNegativeZero())
    bits = select(equal(code, format.nan), nanBits, bits);
  else if (format.overflow != format.largest)
    bits = select(magnitude > format.largest, normal | infinityBits, bits);
  return fromBits(bits | ((code & format.signBit) << signShift(format)));
}

Expr encode(const FloatFormat &format, const Expr &x) {
  const Expr magnitude = bitsOf(x) & magnitudeMask;
  // Next to this number float32 has the steps of the subnormals, so an addition does the rounding.
  const double rounder = format.smallestStep() * (1 << mantissaBits);
  const Expr subnormal = bitsOf(fromBits(magnitude) + rounder) - bitsOf(rounder);
  const Expr normal = roundOff(magnitude - exponentOffset(format), mantissaShift(format));
  const Expr number =
      select(magnitude < bitsOf(format.smallestNormal()), subnormal, min(normal, format.overflow));
  const Expr code = select(magnitude > infinityBits, format.nan, number);
  const Expr withSign = code | ((bitsOf(x) >> signShift(format)) & format.signBit);
  return format.hasNegativeZero() ? withSign : select(equal(code, 0), code, withSign);
}

/// From the uint32 `code` of an element of `type`.
Expr widen(DType type, const Expr &code) {
  if (const std::optional<FloatFormat> format = formatOf(type))
    return decode(*format, code);
  if (type == DType::BFloat16)
    return fromBits(code << 16);
  if (type == DType::Float8E8M0) // Its least value is subnormal in float32.
    return fromBits(
        select(equal(code, 0xff), nanBits, max(code << mantissaBits, bitsOf(0x1p-127))));
  const int64_t spareBits = 8 - bitWidth(type);
  return (cast(arithmeticType(type), code) << spareBits) >> spareBits;
}

/// To the code of an element of `type`.
Expr narrow(DType type, const Expr &x) {
  if (const std::optional<FloatFormat> format = formatOf(type))
    return encode(*format, x);
  if (type == DType::BFloat16)
    return select(isNaN(x), (bitsOf(x) >> 16) | 0x40, roundOff(bitsOf(x), 16));
  if (type == DType::Float8E8M0)
    return bitsOf(x) >> mantissaBits;
  return x & ((1 << bitWidth(type)) - 1);
}

} // namespace

Expr lowerStorageCast(const Expr &e) {
  if (e.op() != Op::Cast)
    return e;
  const Expr &x = e.operand(0);
  if (isStorageOnly(e.dtype()))
    return bitcast(e.dtype(), cast(plainBits(e.dtype()), narrow(e.dtype(), x)));
  if (isStorageOnly(x.dtype()))
    return widen(x.dtype(), cast(DType::UInt32, bitcast(plainBits(x.dtype()), x)));
  return e;
}

} // namespace modelc
