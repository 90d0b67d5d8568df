#include "ir/tensor/onnx_types.h"

#include "support/error.h"

#include <algorithm>
#include <array>

namespace modelc {
namespace {

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;
};

/// Indexed by ONNX's number for the type.
constexpr auto elementTypes = std::to_array<ElementType>({
    {"undefined"},
    {"float", DType::Float32},
    {"uint8", DType::UInt8},
    {"int8", DType::Int8},
    {"uint16", DType::UInt16},
    {"int16", DType::Int16},
    {"int32", DType::Int32},
    {"int64", DType::Int64},
    {"string"},
    {"bool", DType::Bool},
    {"float16", DType::Float16},
    {"double", DType::Float64},
    {"uint32", DType::UInt32},
    {"uint64", DType::UInt64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::BFloat16},
    {"float8e4m3fn", DType::Float8E4M3FN},
    {"float8e4m3fnuz", DType::Float8E4M3FNUZ},
    {"float8e5m2", DType::Float8E5M2},
    {"float8e5m2fnuz", DType::Float8E5M2FNUZ},
    {"uint4", DType::UInt4},
    {"int4", DType::Int4},
    {"float4e2m1", DType::Float4E2M1},
    {"float8e8m0", DType::Float8E8M0},
    {"uint2", DType::UInt2},
    {"int2", DType::Int2},
});

bool isListed(int64_t onnxType) { return onnxType >= 0 && onnxType < std::ssize(elementTypes); }

} // namespace

std::optional<DType> findDType(int64_t onnxType) {
  return isListed(onnxType) ? elementTypes[onnxType].dtype : std::nullopt;
}

DType toDType(int64_t onnxType) {
  if (const std::optional<DType> type = findDType(onnxType))
    return *type;
  throw modelError("unsupported element type {}", onnxTypeName(onnxType));
}

int toOnnxType(DType type) {
  return static_cast<int>(std::ranges::find(elementTypes, type, &ElementType::dtype) -
                          elementTypes.begin());
}

std::string onnxTypeName(int64_t onnxType) {
  return isListed(onnxType) ? std::string(elementTypes[onnxType].name)
                            : fmt::format("number {}", onnxType);
}

} // namespace modelc
