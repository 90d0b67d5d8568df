// The GPU's schedules for an Attention, and the choice among them.
#pragma once

#include "fusion/passes/kernel_pass.h"
#include "schedule/recipe.h"

namespace modelc::cuda {

/// It takes a softmax between two products, with heads of a static size.
Refusal refuseAttention(const Machine &gpu, const PrecisionOptions &options,
                        const FusedKernel &kernel);

/// Tensor cores for many queries in a reduced precision, and otherwise split attention.
Recipes attentionRecipes(const FusedKernel &kernel, const ScheduleContext &context);

} // namespace modelc::cuda
