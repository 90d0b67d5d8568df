// Finds the keys that a block of attention must look at.
#pragma once

#include "fusion/grouped_attention.h"
#include "kernel/kernel_builder.h"

namespace modelc::cuda {

/// The smallest range that holds `ofRow` at each of a block's rows. All threads must call it, and
/// all get the same.
KeyRange keysOfRows(KernelBuilder &b, const Expr &thread, int64_t rows, const KeyRange &ofRow,
                    const std::function<Bindings(const Expr &row)> &rowAt);

} // namespace modelc::cuda
