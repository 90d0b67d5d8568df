#pragma once

#include "fusion/fused_kernel.h"

namespace modelc {

using UseCounts = std::unordered_map<Value, int>;

/// Counts each step that reads or writes a value. So 2 means one writer and one reader, which is
/// never so for the region's `outputs`.
UseCounts countUses(const std::vector<FusedStep> &steps, const Values &outputs);

} // namespace modelc
