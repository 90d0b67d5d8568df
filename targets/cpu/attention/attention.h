// The schedule of an Attention. A task takes a few rows of one head through all three parts, with
// their scores in scratch. Unlike flash attention it keeps rows whole, so the softmax is the
// model's own, and masked rows come out as they would from three kernels.
#pragma once

#include "fusion/passes/kernel_pass.h"
#include "schedule/recipe.h"

namespace modelc::cpu {

Refusal refuseAttention(const FusedKernel &kernel);

/// Dynamic rows get a variant for just one.
Recipes attentionRecipes(const FusedKernel &kernel, const ScheduleContext &context);

} // namespace modelc::cpu
