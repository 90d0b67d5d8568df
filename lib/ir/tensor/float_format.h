// Describes the bit layouts of the float types narrower than float32, so that the interpreter and
// the kernels convert them alike.
#pragma once

#include "ir/tensor/dtype.h"

namespace modelc {

/// A sign, an exponent and a mantissa, with subnormals. The formats differ in which codes they give
/// up for infinity and NaN. bfloat16 and float8_e8m0 have no FloatFormat, since they are just the
/// top bits of a float32.
struct FloatFormat {
  int mantissaBits;
  int bias;
  uint32_t signBit;
  /// The code of the largest finite number.
  uint32_t largest;
  /// What a larger magnitude becomes: infinity, or else NaN, or else `largest`.
  uint32_t overflow;
  /// What NaN becomes: zero, if the format has none.
  uint32_t nan;

  bool hasInfinity() const { return overflow != largest && overflow != nan; }
  /// A format without negative zero uses that code as its only NaN.
  bool hasNegativeZero() const { return nan != signBit; }
  /// The distance between subnormal numbers.
  double smallestStep() const;
  double smallestNormal() const { return smallestStep() * (1 << mantissaBits); }

  /// Ignores any bits above the sign.
  double decode(uint32_t code) const;
  /// Rounds to the nearest, and ties to even.
  uint32_t encode(double value) const;
};

std::optional<FloatFormat> formatOf(DType type);

} // namespace modelc
