// Turns the tilings of a product, or of several with the same rows, into recipes.
#pragma once

#include "schedule/recipe.h"

namespace modelc::cpu {

/// `kernel` is Siblings, or a Product that asGemm() takes.
Recipes productRecipes(const FusedKernel &kernel, const ScheduleContext &context);

} // namespace modelc::cpu
