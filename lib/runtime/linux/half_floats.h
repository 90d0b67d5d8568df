// Conversions to and from 16-bit floats, in integer arithmetic.
#pragma once

#include "runtime/core/basics.h"

namespace modelc::runtime {

inline constexpr int float16FractionBits = 10;
inline constexpr int bfloat16FractionBits = 7;

/// Rounds to nearest, ties to even. Every float is exactly a double, so this serves both.
template <int FractionBits> uint16_t narrowFloat(double value) {
  constexpr int bias = (1 << (14 - FractionBits)) - 1;
  constexpr uint64_t infinity = 0x7fff >> FractionBits << FractionBits;
  constexpr uint64_t leadingOne = uint64_t{1} << 52;
  const auto bits = __builtin_bit_cast(uint64_t, value);
  const uint64_t sign = bits >> 63 << 15;
  if (__builtin_isnan(value))
    return sign | infinity | 1U << (FractionBits - 1);

  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + bias;
  const uint64_t significand = (bits & (leadingOne - 1)) | leadingOne;
  // A subnormal result loses more bits.
  const int dropped = min(52 - FractionBits + max(1 - exponent, 0), 63);
  const uint64_t isOdd = significand >> dropped & 1;
  const uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + isOdd) >> dropped;
  // The leading one, and any carry from rounding, add to the exponent field.
  const uint64_t magnitude =
      (static_cast<uint64_t>(max(exponent - 1, 0)) << FractionBits) + rounded;
  return sign | min(magnitude, infinity);
}

inline float widenFloat16(uint16_t bits) {
  const uint32_t exponent = bits >> 10 & 0x1f;
  const uint32_t fraction = bits & 0x3ff;
  const uint32_t wideExponent = exponent == 0x1f ? 0xff : exponent - 15 + 127;
  const float magnitude = exponent == 0
                              ? static_cast<float>(fraction) * 0x1p-24F
                              : __builtin_bit_cast(float, wideExponent << 23 | fraction << 13);
  return bits >> 15 ? -magnitude : magnitude;
}

} // namespace modelc::runtime
