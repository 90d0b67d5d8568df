#include "machine/precision.h"

#include <algorithm>
#include <array>
#include <utility>

namespace modelc {
namespace {

constexpr std::array<std::string_view, 4> precisionNames{"fp32", "tf32", "fp16", "bf16"};

} // namespace

std::string_view toString(Precision precision) {
  return precisionNames[std::to_underlying(precision)];
}

std::optional<Precision> parsePrecision(std::string_view name) {
  const auto *found = std::ranges::find(precisionNames, name);
  if (found == precisionNames.end())
    return std::nullopt;
  return static_cast<Precision>(found - precisionNames.begin());
}

DType storedType(Precision precision) {
  return precision == Precision::Fp16   ? DType::Float16
         : precision == Precision::Bf16 ? DType::BFloat16
                                        : DType::Float32;
}

} // namespace modelc
