// Converts element types and tensors to DLPack's, which the C API and plug-ins use.
#pragma once

#include "ir/tensor/tensor.h"

#include <dlpack/dlpack.h>

namespace modelc {

/// A sub-byte type reports its true width, although each element is padded to a byte.
DLDataType toDlpack(DType type);
std::optional<DType> fromDlpack(DLDataType type);

/// Points into `tensor`, for both its shape and its data.
DLTensor dlpackView(const Tensor &tensor);

} // namespace modelc
