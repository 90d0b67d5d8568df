// Keeps a run on empty tensors from costing as much as their other axes would suggest.
#pragma once

#include "fusion/fused_kernel.h"
#include "fusion/layout.h"

namespace modelc {

/// The symbols that make `size` 0 by being 0.
Exprs symbolsThatEmpty(const Expr &size);
/// The same for the sizes of all these tensors at once.
Exprs symbolsThatEmpty(const Values &tensors);

/// 0 if any of the symbols is, and `count` otherwise.
Expr zeroIfAny(const Exprs &symbols, const Expr &count);

/// Makes a temporary tensor empty in the runs in which all that is computed from it is empty, such
/// as the mask for a batch of no sentences. Its kernel then has nothing to write. Likewise a loop
/// whose results are all empty makes no trips. Drops the kernels that are idle in every run.
void shrinkIdleWork(std::vector<FusedStep> &steps, const Values &outputs, Layouts &layouts);

} // namespace modelc
