#include "ir/tensor/scalar.h"

#include "ir/tensor/float_format.h"
#include "support/error.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace modelc {
namespace {

using Operands = std::span<const Scalar>;
using Results = std::span<Scalar>;

constexpr double infinity = std::numeric_limits<double>::infinity();

uint16_t toBFloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value))
    return (bits >> 16) | 0x40;
  return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

float fromBFloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

/// float8_e8m0 is a bare exponent, so this drops the sign and rounds down.
uint8_t toExponent(float value) { return std::bit_cast<uint32_t>(value) >> 23; }

double fromExponent(uint8_t code) {
  return code == 0xff ? std::numeric_limits<double>::quiet_NaN() : std::ldexp(1.0, code - 127);
}

/// Rounds to a float type. The smaller ones are reached by way of float32, as in the kernels.
double roundTo(DType type, double value) {
  if (type == DType::Float64)
    return value;
  if (type == DType::Float32)
    return static_cast<float>(value);
  std::array<std::byte, sizeof(float)> bytes{};
  writeScalar(type, Scalar::ofReal(value), bytes.data());
  return readScalar(type, bytes.data()).real();
}

/// Reduces a 64-bit result to the range of an integer type.
class Wrapper {
public:
  explicit Wrapper(DType type)
      : spareBits(type == DType::Bool ? 63 : 64 - bitWidth(type)), hasSign(isSigned(type)) {}

  int64_t operator()(uint64_t value) const {
    value <<= spareBits;
    return hasSign ? static_cast<int64_t>(value) >> spareBits : value >> spareBits;
  }

private:
  int64_t spareBits;
  bool hasSign;
};

int64_t truncateToInteger(double value, DType type) {
  if (std::isnan(value))
    return 0;
  if (type == DType::UInt64)
    return value >= 0x1p64 ? -1 : static_cast<uint64_t>(std::max(value, 0.0));
  if (value >= 0x1p63)
    return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(value, -0x1p63));
}

template <class Real> Real integerToReal(int64_t value, DType type) {
  return type == DType::UInt64 ? static_cast<Real>(static_cast<uint64_t>(value))
                               : static_cast<Real>(value);
}

Scalar convert(Scalar value, DType from, DType to) {
  if (to == DType::Bool)
    return Scalar::ofInteger(isFloat(from) ? value.real() != 0 : value.integer() != 0);
  if (!isFloat(to))
    return Scalar::ofInteger(
        Wrapper(to)(isFloat(from) ? truncateToInteger(value.real(), to) : value.integer()));
  if (isFloat(from))
    return Scalar::ofReal(roundTo(to, value.real()));
  return Scalar::ofReal(to == DType::Float64
                            ? integerToReal<double>(value.integer(), from)
                            : roundTo(to, integerToReal<float>(value.integer(), from)));
}

Scalar reinterpret(Scalar value, DType from, DType to) {
  std::array<std::byte, sizeof(int64_t)> bytes{};
  writeScalar(from, value, bytes.data());
  return readScalar(to, bytes.data());
}

void applyToReals(Op op, DType type, Operands a, Operands b, Results result) {
  const auto binary = [&](auto function) {
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = Scalar::ofReal(roundTo(type, function(a[i].real(), b[i].real())));
  };
  const auto unary = [&](double (*function)(double)) {
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = Scalar::ofReal(roundTo(type, function(a[i].real())));
  };
  const auto compare = [&](auto function) {
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = Scalar::ofInteger(function(a[i].real(), b[i].real()));
  };
  // clang-format off
  switch (op) {
  case Op::Add: return binary(std::plus());
  case Op::Sub: return binary(std::minus());
  case Op::Mul: return binary(std::multiplies());
  case Op::Div: return binary(std::divides());
  case Op::Mod: return binary([](double x, double y) { return std::fmod(x, y); });
  case Op::Pow: return binary([](double x, double y) { return std::pow(x, y); });
  case Op::Min: return binary([](double x, double y) { return y < x || std::isnan(y) ? y : x; });
  case Op::Max: return binary([](double x, double y) { return y > x || std::isnan(y) ? y : x; });
  case Op::Equal: return compare(std::equal_to());
  case Op::Less: return compare(std::less());
  case Op::LessEqual: return compare(std::less_equal());
  case Op::Neg: return unary([](double x) { return -x; });
  case Op::Abs: return unary(::fabs);
  case Op::Floor: return unary(::floor);
  case Op::Ceil: return unary(::ceil);
  case Op::Round: return unary(::rint);
  case Op::Sqrt: return unary(::sqrt);
  case Op::Exp: return unary(::exp);
  case Op::Expm1: return unary(::expm1);
  case Op::Log: return unary(::log);
  case Op::Log1p: return unary(::log1p);
  case Op::Erf: return unary(::erf);
  case Op::Sin: return unary(::sin);
  case Op::Cos: return unary(::cos);
  case Op::Tan: return unary(::tan);
  case Op::Asin: return unary(::asin);
  case Op::Acos: return unary(::acos);
  case Op::Atan: return unary(::atan);
  case Op::Sinh: return unary(::sinh);
  case Op::Cosh: return unary(::cosh);
  case Op::Tanh: return unary(::tanh);
  case Op::Asinh: return unary(::asinh);
  case Op::Acosh: return unary(::acosh);
  case Op::Atanh: return unary(::atanh);
  default: throw internalError(fmt::format("'{}' applied to floats", spelling(op)));
  }
  // clang-format on
}

/// `Integer` is int64_t or uint64_t: it decides how to compare, divide and shift right.
template <class Integer>
void applyToIntegers(Op op, DType type, Operands a, Operands b, Results result) {
  const auto each = [&, wrap = Wrapper(type)](auto function) {
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = Scalar::ofInteger(wrap(
          function(static_cast<Integer>(a[i].integer()), static_cast<Integer>(b[i].integer()))));
  };
  const auto quotient = [type](Integer x, Integer y) -> uint64_t {
    if (type == DType::Index)
      return floorDivide(x, std::max<Integer>(y, 1));
    if (std::is_signed_v<Integer> && y == static_cast<Integer>(-1))
      return -static_cast<uint64_t>(x);
    return y == 0 ? 0 : x / y;
  };
  const uint64_t countMask = (8 * byteSize(type)) - 1;
  // clang-format off
  switch (op) {
  case Op::Add: return each(std::plus<uint64_t>());
  case Op::Sub: return each(std::minus<uint64_t>());
  case Op::Mul: return each(std::multiplies<uint64_t>());
  case Op::Div: return each(quotient);
  case Op::Mod: return each([&](Integer x, Integer y) { return y ? x - (quotient(x, y) * y) : 0; });
  case Op::Min: return each([](Integer x, Integer y) { return std::min(x, y); });
  case Op::Max: return each([](Integer x, Integer y) { return std::max(x, y); });
  case Op::And: return each(std::bit_and());
  case Op::Or: return each(std::bit_or());
  case Op::Xor: return each(std::bit_xor());
  case Op::ShiftLeft: return each([&](uint64_t x, uint64_t y) { return x << (y & countMask); });
  case Op::ShiftRight: return each([&](Integer x, uint64_t y) { return x >> (y & countMask); });
  case Op::Equal: return each(std::equal_to());
  case Op::Less: return each(std::less());
  case Op::LessEqual: return each(std::less_equal());
  case Op::Not: return each([](uint64_t x, uint64_t) { return ~x; });
  case Op::Neg: return each([](uint64_t x, uint64_t) { return -x; });
  default: throw internalError(fmt::format("'{}' applied to integers", spelling(op)));
  }
  // clang-format on
}

template <class T> T read(const std::byte *address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T> void write(T value, std::byte *address) {
  std::memcpy(address, &value, sizeof value);
}

} // namespace

Scalar readScalar(DType type, const std::byte *address) {
  switch (type) {
  case DType::Float4E2M1:
  case DType::Float8E4M3FN:
  case DType::Float8E4M3FNUZ:
  case DType::Float8E5M2:
  case DType::Float8E5M2FNUZ:
    return Scalar::ofReal(formatOf(type)->decode(read<uint8_t>(address)));
  case DType::Float8E8M0:
    return Scalar::ofReal(fromExponent(read<uint8_t>(address)));
  case DType::Float16:
    return Scalar::ofReal(static_cast<float>(read<_Float16>(address)));
  case DType::BFloat16:
    return Scalar::ofReal(fromBFloat16(read<uint16_t>(address)));
  case DType::Float32:
    return Scalar::ofReal(read<float>(address));
  case DType::Bool:
    return Scalar::ofInteger(*address != std::byte{0});
  default:
    uint64_t bits = 0;
    std::memcpy(&bits, address, byteSize(type));
    return Scalar::ofInteger(Wrapper(type)(bits));
  }
}

void writeScalar(DType type, Scalar value, std::byte *address) {
  static_assert(std::endian::native == std::endian::little);
  switch (type) {
  case DType::Int2:
  case DType::Int4:
  case DType::UInt2:
  case DType::UInt4:
    return write<uint8_t>(value.integer() & ((1 << bitWidth(type)) - 1), address);
  case DType::Float4E2M1:
  case DType::Float8E4M3FN:
  case DType::Float8E4M3FNUZ:
  case DType::Float8E5M2:
  case DType::Float8E5M2FNUZ:
    return write<uint8_t>(formatOf(type)->encode(static_cast<float>(value.real())), address);
  case DType::Float8E8M0:
    return write(toExponent(static_cast<float>(value.real())), address);
  case DType::Float16:
    return write(static_cast<_Float16>(static_cast<float>(value.real())), address);
  case DType::BFloat16:
    return write(toBFloat16(static_cast<float>(value.real())), address);
  case DType::Float32:
    return write(static_cast<float>(value.real()), address);
  default:
    std::memcpy(address, &value, byteSize(type));
  }
}

Scalar lowestValue(DType type) {
  if (isFloat(type))
    return Scalar::ofReal(-infinity);
  return Scalar::ofInteger(isSigned(type) ? ~highestValue(type).integer() : 0);
}

Scalar highestValue(DType type) {
  if (isFloat(type))
    return Scalar::ofReal(infinity);
  const int64_t bits = type == DType::Bool ? 1 : bitWidth(type) - isSigned(type);
  return Scalar::ofInteger(~uint64_t{0} >> (64 - bits));
}

void applyOp(Op op, DType operandType, DType resultType, Operands a, Operands b, Results result) {
  if (op == Op::Cast || op == Op::Bitcast) {
    const auto change = op == Op::Cast ? convert : reinterpret;
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = change(a[i], operandType, resultType);
  } else if (isFloat(operandType)) {
    applyToReals(op, operandType, a, b, result);
  } else if (isSigned(operandType)) {
    applyToIntegers<int64_t>(op, operandType, a, b.empty() ? a : b, result);
  } else {
    applyToIntegers<uint64_t>(op, operandType, a, b.empty() ? a : b, result);
  }
}

} // namespace modelc
