// The element types of tensors and expressions, with their sizes and categories.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace modelc {

enum class DType : uint8_t {
  Bool,
  Int2,
  Int4,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt2,
  UInt4,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float4E2M1,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  Float8E8M0,
  Float16,
  BFloat16,
  Float32,
  Float64,
  /// Extents and positions: integers that never overflow, and whose division rounds down.
  /// Expressions have this type; tensors never do.
  Index,
};

/// NumPy's name for the type.
std::string_view toString(DType type);
std::optional<DType> parseDType(std::string_view name);
/// Lets fmt print a DType.
inline std::string_view format_as(DType type) { return toString(type); } // NOLINT(*-naming)

/// An element of fewer than eight bits still takes a byte, except in a packed constant.
int64_t byteSize(DType type);
int64_t bitWidth(DType type);
inline bool isSubByte(DType type) { return bitWidth(type) < 8; }

constexpr bool isFloat(DType type) { return type >= DType::Float4E2M1 && type <= DType::Float64; }
constexpr bool isHalf(DType type) { return type == DType::Float16 || type == DType::BFloat16; }
constexpr bool isUnsigned(DType type) { return type >= DType::UInt2 && type <= DType::UInt64; }
constexpr bool isSigned(DType type) {
  return (type >= DType::Int2 && type <= DType::Int64) || type == DType::Index;
}
constexpr bool isInteger(DType type) { return isSigned(type) || isUnsigned(type); }

/// The type that arithmetic on `type` is done in.
constexpr DType arithmeticType(DType type) {
  if (type == DType::Int2 || type == DType::Int4)
    return DType::Int8;
  if (type == DType::UInt2 || type == DType::UInt4)
    return DType::UInt8;
  return isFloat(type) && type < DType::Float32 ? DType::Float32 : type;
}

/// Whether values of the type are only stored, moved and converted.
constexpr bool isStorageOnly(DType type) { return arithmeticType(type) != type; }

} // namespace modelc
