// Converts tensors of 2- and 4-bit elements between ONNX's packed form, in which the first element
// takes the lowest bits of a byte, and Tensor's byte per element.
#pragma once

#include "ir/tensor/tensor.h"

namespace modelc {

inline bool isPacked(DType type) { return bitWidth(type) < 8; }

/// How many bytes a tensor takes in a file.
int64_t storedBytes(DType type, const Extents &extents);

/// For a type that isPacked(), from as many bytes as storedBytes() says.
Tensor unpack(DType type, const Extents &extents, std::span<const std::byte> bytes);
/// The reverse.
Tensor pack(const Tensor &tensor);

} // namespace modelc
