// Flash attention. A block takes some queries of one head past all its keys, a tile at a time. It
// keeps each row's largest score so far, and rescales what it has summed whenever that grows (an
// online softmax), so the scores never leave the registers.
#pragma once

#include "fusion/passes/kernel_pass.h"
#include "schedule/recipe.h"

namespace modelc::cuda {

/// It takes a softmax between two products on tensor cores, with heads that fit into shared memory.
Refusal refuseAttention(const PrecisionOptions &options, const FusedKernel &kernel);

Recipe attentionRecipe(const FusedKernel &kernel, const ScheduleContext &context);

} // namespace modelc::cuda
