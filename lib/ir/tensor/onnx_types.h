// ONNX's numbering of element types (TensorProto.DataType).
#pragma once

#include "ir/tensor/dtype.h"

#include <string>

namespace modelc {

/// ONNX's number for strings, which have no DType.
inline constexpr int onnxStringType = 8;

/// Nothing for a type that modelc lacks.
std::optional<DType> findDType(int64_t onnxType);
/// A model error for a type that modelc lacks.
DType toDType(int64_t onnxType);
int toOnnxType(DType type);
/// As in ONNX's schemas and text syntax: "float", "float8e4m3fn".
std::string onnxTypeName(int64_t onnxType);

} // namespace modelc
