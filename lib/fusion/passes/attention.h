#pragma once

#include "fusion/fused_kernel.h"

namespace modelc {

/// Finds each MatMul whose rows go only to a sweep along them, whose rows go only to the left side
/// of another MatMul, and makes the first two the `feeders` of the last.
///
/// That is attention, with whatever scales, masks and guards fusion has put into those kernels.
/// A product with weights is left alone: it is better shared out by its columns.
/// So is a chain unless the target `canSchedule` the kernel that it would become.
void chainAttention(std::vector<FusedStep> &steps, const Values &outputs,
                    const std::function<bool(const FusedKernel &)> &canSchedule);

} // namespace modelc
