// A schedule for any Attention. A task takes a few rows of one head through all three parts, with
// their scores in scratch. Unlike flash attention it keeps rows whole, so the softmax is the
// model's own. It packs the keys and values first.
#pragma once

#include "schedule/packing.h"
#include "schedule/recipe.h"

namespace modelc::cpu {

/// Dynamic rows get a variant for just one.
Recipes wholeRowRecipes(const FusedKernel &kernel, OperandPacker &packer,
                        const ScheduleContext &context);

} // namespace modelc::cpu
