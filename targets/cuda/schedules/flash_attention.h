// Flash attention. A block takes some queries of one head past all its keys, a tile at a time. It
// keeps each row's largest score so far, and rescales what it has summed whenever that grows (an
// online softmax), so the scores never leave the registers.
#pragma once

#include "schedule/recipe.h"

namespace modelc::cuda {

/// Whether both products are on tensor cores, and the heads fit into shared memory.
bool suitsFlashAttention(const Attention &attention, const Machine &gpu);

Recipe flashAttentionRecipe(const FusedKernel &kernel, const ScheduleContext &context);

} // namespace modelc::cuda
