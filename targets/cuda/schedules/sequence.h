// One launch for a Sequence: a GEMV or a pooling, with small kernels before and after it.
#pragma once

#include "schedule/recipe.h"

namespace modelc::cuda {

Recipe sequenceRecipe(const FusedKernel &kernel, const ScheduleContext &context);

} // namespace modelc::cuda
