// Prints a tensor's elements, for messages and summaries.
#pragma once

#include "ir/tensor/tensor.h"

namespace modelc {

/// The shortest text that reads back as the element at a row-major position.
std::string elementText(const Tensor &tensor, int64_t position);

/// The first `count` elements, then "..." if there are more.
std::string firstElementsText(const Tensor &tensor, int64_t count);

} // namespace modelc
