#include "ir/tensor/dlpack_types.h"

#include <utility>

namespace modelc {
namespace {

DLDataTypeCode typeCode(DType type) {
  // clang-format off
  switch (type) {
  case DType::Bool: return kDLBool;
  case DType::Float4E2M1: return kDLFloat4_e2m1fn;
  case DType::Float8E4M3FN: return kDLFloat8_e4m3fn;
  case DType::Float8E4M3FNUZ: return kDLFloat8_e4m3fnuz;
  case DType::Float8E5M2: return kDLFloat8_e5m2;
  case DType::Float8E5M2FNUZ: return kDLFloat8_e5m2fnuz;
  case DType::Float8E8M0: return kDLFloat8_e8m0fnu;
  case DType::BFloat16: return kDLBfloat;
  default: return isFloat(type) ? kDLFloat : isSigned(type) ? kDLInt : kDLUInt;
  }
  // clang-format on
}

} // namespace

DLDataType toDlpack(DType type) {
  return {static_cast<uint8_t>(typeCode(type)), static_cast<uint8_t>(bitWidth(type)), 1};
}

std::optional<DType> fromDlpack(DLDataType type) {
  for (uint8_t i = 0; i < std::to_underlying(DType::Index); ++i) {
    const DLDataType candidate = toDlpack(static_cast<DType>(i));
    if (type.code == candidate.code && type.bits == candidate.bits && type.lanes == 1)
      return static_cast<DType>(i);
  }
  return std::nullopt;
}

DLTensor dlpackView(const Tensor &tensor) {
  return {.data = const_cast<std::byte *>(tensor.bytes().data()),
          .device = {kDLCPU, 0},
          .ndim = static_cast<int32_t>(tensor.extents().size()),
          .dtype = toDlpack(tensor.dtype()),
          .shape = const_cast<int64_t *>(tensor.extents().data())};
}

} // namespace modelc
