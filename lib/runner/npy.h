// Reads and writes NumPy's .npy files.
#pragma once

#include "ir/tensor/tensor.h"
#include "support/files.h"

namespace modelc {

/// The usage error for `contents` that are not the tensor file that is `wanted`, such as "a .npy
/// file". It says what they are, if that can be told.
Error wrongFormat(std::string_view wanted, std::string_view contents);

bool hasNpyMagic(std::string_view contents);

/// Reads versions 1 to 3, in either byte order and either axis order, into new memory.
/// Anything else is a usage error.
Tensor parseNpy(std::string_view contents);
Tensor readNpy(const Path &file);

/// A usage error for bfloat16, which NumPy lacks.
void writeNpy(const Path &file, const Tensor &tensor);

} // namespace modelc
