// Chooses among the schedules of an Attention.
#pragma once

#include "fusion/passes/kernel_pass.h"
#include "schedule/recipe.h"

namespace modelc::cpu {

Refusal refuseAttention(const FusedKernel &kernel);

Recipes attentionRecipes(const FusedKernel &kernel, const ScheduleContext &context);

} // namespace modelc::cpu
