// The CPU's schedules for decision trees. None branches on a split's outcome, since a misprediction
// costs as much as ten steps down a tree.
#pragma once

#include "schedule/recipe.h"

namespace modelc::cpu {

/// One recipe for few rows, which walks several trees at once, and one for batches.
Recipes treeRecipes(const FusedKernel &kernel, const ScheduleContext &context);

} // namespace modelc::cpu
