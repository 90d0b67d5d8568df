// Defines what each operation computes on concrete numbers. The simplifier and the interpreter
// share these definitions, so they cannot disagree.
#pragma once

#include "ir/tensor/dtype.h"
#include "ir/tensor/op.h"

#include <bit>
#include <cstddef>
#include <span>

namespace modelc {

/// A number whose type is known from elsewhere: floats are held as double, the rest as int64.
class Scalar {
public:
  Scalar() = default;
  static Scalar ofInteger(int64_t value) { return Scalar(value); }
  static Scalar ofReal(double value) { return Scalar(std::bit_cast<int64_t>(value)); }

  int64_t integer() const { return bits; }
  double real() const { return std::bit_cast<double>(bits); }
  bool operator==(const Scalar &) const = default;

private:
  explicit Scalar(int64_t bits) : bits(bits) {}
  int64_t bits = 0;
};

/// Converts to and from a tensor's representation. The address need not be aligned.
Scalar readScalar(DType type, const std::byte *address);
void writeScalar(DType type, Scalar value, std::byte *address);

/// The least and greatest values of a type: the infinities, for floats.
Scalar lowestValue(DType type);
Scalar highestValue(DType type);

/// Applies a unary or binary operation to each position. A unary one ignores `b`.
void applyOp(Op op, DType operandType, DType resultType, std::span<const Scalar> a,
             std::span<const Scalar> b, std::span<Scalar> result);

/// Division that rounds down, for a positive divisor.
constexpr int64_t floorDivide(int64_t a, int64_t b) { return (a / b) - (a % b < 0); }

} // namespace modelc
