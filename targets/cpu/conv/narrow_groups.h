// The schedule of a grouped convolution whose groups are no wider than a vector, as in ResNeXt and
// RegNet. A vector holds whole groups side by side, where a register tile would hold only one.
#pragma once

#include "schedule/recipe.h"

namespace modelc::cpu {

bool hasNarrowGroups(const Product &product, const Machine &machine);

Recipe narrowGroupsRecipe(const FusedKernel &kernel, const ScheduleContext &context);

} // namespace modelc::cpu
