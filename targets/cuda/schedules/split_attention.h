// Attention without tensor cores, for decoding and for float32. A block takes a few rows that share
// their keys past its split of those, a tile at a time, with an online softmax. It reads a cache
// where it lies. The last block of the rows merges the splits in their order (flash decoding).
#pragma once

#include "fusion/grouped_attention.h"
#include "schedule/recipe.h"

namespace modelc::cuda {

/// When it `decodes`, a block has room for one position of each head in a group.
Recipe splitAttentionRecipe(const GroupedAttention &attention, bool decodes,
                            const ScheduleContext &context, OperandPacker &packer);

} // namespace modelc::cuda
