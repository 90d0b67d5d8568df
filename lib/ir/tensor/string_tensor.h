// Tensors of strings. One is uint8 with a further, last axis, along which each string is UTF-8 and
// padded with zeros. That axis may be longer than the longest string.
#pragma once

#include "ir/tensor/tensor.h"

namespace modelc {

/// With room for at least `width` bytes in each. A string with a zero byte is a model error.
Tensor packStrings(Extents extents, std::span<const std::string> strings, int64_t width = 1);
/// Without its padding.
std::string_view stringAt(const Tensor &tensor, int64_t position);
std::vector<std::string> unpackStrings(const Tensor &tensor);

/// Without the axis of the bytes, if it holds strings.
Extents outerExtents(const Tensor &tensor);
/// "float32", "string".
std::string_view elementTypeName(const Tensor &tensor);
/// "float32[2,3]", "string[2]".
std::string typeName(const Tensor &tensor);

} // namespace modelc
