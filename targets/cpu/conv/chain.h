// The schedule of a Chain. A task takes one panel of channels and one band of rows: it computes the
// producer's tiles into scratch, and slides the depthwise windows over that. Neighbouring bands
// both compute the rows that their windows share, the halo.
#pragma once

#include "schedule/recipe.h"

namespace modelc::cpu {

Recipe chainRecipe(const FusedKernel &kernel, const ScheduleContext &context);

} // namespace modelc::cpu
