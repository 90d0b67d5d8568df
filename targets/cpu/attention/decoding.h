// Attention for a few queries, as in decoding, which is bound by reading the keys and values. It
// reads them in place, and once for all the heads of a group. The keys are split among tasks, whose
// results a second kernel combines (flash-decoding).
#pragma once

#include "fusion/grouped_attention.h"
#include "schedule/packing.h"
#include "schedule/recipe.h"

namespace modelc::cpu {

/// Its guard holds where the queries are few.
Recipe decodingRecipe(const GroupedAttention &attention, OperandPacker &packer,
                      const ScheduleContext &context);

} // namespace modelc::cpu
