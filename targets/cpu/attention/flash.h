// Flash attention. A task takes a block of queries through the keys that any of them can see, a
// chunk at a time, with a running softmax. Vectors lie along the queries, so keys and values are
// only ever broadcast and need no packing, and the softmax needs no sums across lanes.
#pragma once

#include "fusion/grouped_attention.h"
#include "schedule/packing.h"
#include "schedule/recipe.h"

namespace modelc::cpu {

/// The attention must have rows.
Recipe flashRecipe(GroupedAttention attention, OperandPacker &packer,
                   const ScheduleContext &context);

} // namespace modelc::cpu
