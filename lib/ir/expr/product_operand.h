// The one analysis of how an operand of a product is stored. Fusion, precision and the schedules
// ask this whether an operand is quantized, and do not look at the expression themselves.
#pragma once

#include "ir/expr/value.h"

namespace modelc {

/// The largest magnitude of a byte less its zero point.
inline constexpr int64_t largestCenteredByte = 255;
/// Inverting this makes an int8 a uint8 that is 128 more, and the reverse.
inline constexpr int byteSignBit = 0x80;
/// Adding this to a float32 of under 2²² leaves the nearest integer in the low bits.
inline constexpr double floatRounder = 0x1.8p23;

constexpr bool isByte(DType type) { return type == DType::Int8 || type == DType::UInt8; }

/// An element of an operand, taken apart as (stored - zero points) * scales.
struct ProductOperand {
  /// What is left inside the conversions, zero points and scales: usually a load.
  Expr stored;
  Exprs zeroPoints;
  Exprs scales;
  /// The part that is an int32, before any scale. Undefined if there is none.
  Expr centered;
  /// Whether some elements are a filler instead, as around a convolution's image.
  bool isPadded = false;

  /// Whether it is widened from a load of numbers that have eight bits or fewer.
  bool isQuantized = false;

  int64_t bits() const { return bitWidth(stored.dtype()); }
  /// How many neighbours along `axis` share their scales and zero points. Nothing if all do.
  std::optional<int64_t> blockSize(const Expr &axis) const;
  /// The values that `centered` can take, if it is made of bytes.
  std::optional<Interval> range() const;
  /// Whether that lies within ±largestCenteredByte, so that integer kernels can multiply it.
  bool isCenteredByte() const;
  /// Whether the scales and zero points are constants or short lists, which cost little to reread.
  bool hasCheapParameters() const;
};

Expr withoutCasts(const Expr &e);
/// `e` as a type that it may have been widened from, in which case it is not converted twice.
Expr narrowedTo(DType type, const Expr &e);

ProductOperand analyzeOperand(const Expr &element);

/// "int4, zero point, scale, blocks of 32". `k` is the innermost summed axis, if there is one.
std::string describe(const ProductOperand &operand, const Expr &k);

} // namespace modelc
