#pragma once

#include "cuda/options.h"
#include "fusion/fused_kernel.h"

namespace modelc::cuda {

/// Makes one kernel of products that multiply the same rows by different weights, such as
/// attention's queries, keys and values. Each range of columns keeps its own epilogue.
/// A product is left where it is if its epilogue reads something that is computed on the way there.
void mergeProducts(std::vector<FusedStep> &steps, const Options &options);

} // namespace modelc::cuda
