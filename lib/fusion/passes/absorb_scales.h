#pragma once

#include "cuda/options.h"
#include "fusion/fused_kernel.h"

#include <unordered_set>

namespace modelc::cuda {

/// Removes a kernel that only scales an operand of one product, as exporters do to attention's
/// queries and keys, and scales the sums instead. That changes rounding, so it is only done where
/// the precision is reduced anyway, and in 16 bits only if the unscaled tensor is stored so anyway.
void absorbScales(std::vector<FusedStep> &steps, const Values &outputs,
                  const std::unordered_set<Value> &boundary, const Options &options);

} // namespace modelc::cuda
