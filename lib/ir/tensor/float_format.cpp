#include "ir/tensor/float_format.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace modelc {

std::optional<FloatFormat> formatOf(DType type) {
  // clang-format off
  switch (type) {
  //                                         mantissa bias    sign largest overflow    NaN
  case DType::Float4E2M1:     return FloatFormat{ 1,    1,    0x8,    0x7,    0x7,      0};
  case DType::Float8E4M3FN:   return FloatFormat{ 3,    7,   0x80,   0x7e,   0x7f,   0x7f};
  case DType::Float8E4M3FNUZ: return FloatFormat{ 3,    8,   0x80,   0x7f,   0x80,   0x80};
  case DType::Float8E5M2:     return FloatFormat{ 2,   15,   0x80,   0x7b,   0x7c,   0x7e};
  case DType::Float8E5M2FNUZ: return FloatFormat{ 2,   16,   0x80,   0x7f,   0x80,   0x80};
  case DType::Float16:        return FloatFormat{10,   15, 0x8000, 0x7bff, 0x7c00, 0x7e00};
  default:                    return std::nullopt;
  }
  // clang-format on
}

double FloatFormat::smallestStep() const { return std::ldexp(1.0, 1 - bias - mantissaBits); }

double FloatFormat::decode(uint32_t code) const {
  using Limits = std::numeric_limits<double>;
  const uint32_t magnitude = code & (signBit - 1);
  const double sign = code & signBit ? -1 : 1;
  if (magnitude == overflow && hasInfinity())
    return sign * Limits::infinity();
  if (magnitude > largest || (magnitude == 0 && sign < 0 && !hasNegativeZero()))
    return std::copysign(Limits::quiet_NaN(), sign);
  // How often the spacing between numbers has doubled. Subnormals have that of the smallest
  // normals.
  const int doublings = std::max(static_cast<int>(magnitude >> mantissaBits) - 1, 0);
  return sign * std::ldexp(smallestStep(), doublings) * (magnitude - (doublings << mantissaBits));
}

uint32_t FloatFormat::encode(double value) const {
  const double magnitude = std::abs(value);
  uint32_t code = std::isnan(value) ? nan : overflow;
  if (std::isfinite(value)) {
    const int doublings = std::ilogb(std::max(magnitude, smallestNormal())) + bias - 1;
    const double significand = std::rint(magnitude / std::ldexp(smallestStep(), doublings));
    code = std::min((doublings << mantissaBits) + static_cast<uint32_t>(significand), overflow);
  }
  return std::signbit(value) && (code != 0 || hasNegativeZero()) ? code | signBit : code;
}

} // namespace modelc
