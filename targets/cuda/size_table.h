// Passes the sizes that change with each token through memory. A CUDA graph then needs a new
// argument in one node, rather than in two for each layer.
#pragma once

#include "plan/plan.h"

namespace modelc::cuda {

/// Puts a kernel first that stores those sizes, and has the others load them. Leaves the steps
/// alone if few launches take any. `steady` is from steadyDimensions().
void passSizesInTable(Steps &steps, const std::optional<Exprs> &steady);

} // namespace modelc::cuda
