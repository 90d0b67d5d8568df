#include "ir/tensor/dtype.h"

#include <array>
#include <utility>

namespace modelc {
namespace {

struct Description {
  std::string_view name;
  int64_t bits;
};

constexpr auto descriptions = std::to_array<Description>({
    {"bool", 8},           {"int2", 2},
    {"int4", 4},           {"int8", 8},
    {"int16", 16},         {"int32", 32},
    {"int64", 64},         {"uint2", 2},
    {"uint4", 4},          {"uint8", 8},
    {"uint16", 16},        {"uint32", 32},
    {"uint64", 64},        {"float4_e2m1fn", 4},
    {"float8_e4m3fn", 8},  {"float8_e4m3fnuz", 8},
    {"float8_e5m2", 8},    {"float8_e5m2fnuz", 8},
    {"float8_e8m0fnu", 8}, {"float16", 16},
    {"bfloat16", 16},      {"float32", 32},
    {"float64", 64},       {"index", 64},
});

} // namespace

std::string_view toString(DType type) { return descriptions[std::to_underlying(type)].name; }

std::optional<DType> parseDType(std::string_view name) {
  for (size_t i = 0; i < descriptions.size(); ++i)
    if (descriptions[i].name == name)
      return static_cast<DType>(i);
  return std::nullopt;
}

int64_t bitWidth(DType type) { return descriptions[std::to_underlying(type)].bits; }
int64_t byteSize(DType type) { return (bitWidth(type) + 7) / 8; }

} // namespace modelc
