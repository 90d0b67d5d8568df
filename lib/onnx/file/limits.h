// Limits that keep a small, malformed model from exhausting memory, time or the stack. They lie far
// beyond real models, and exceeding one is a model error.
#pragma once

#include "ir/tensor/tensor.h"

namespace modelc {

/// How deeply function calls and subgraphs, counted together, may nest.
inline constexpr size_t deepestNesting = 100;

void checkRank(size_t rank);
void checkNesting(size_t depth);
/// For a sparse tensor, which is stored dense.
void checkDenseSize(DType type, const Extents &extents);

} // namespace modelc
