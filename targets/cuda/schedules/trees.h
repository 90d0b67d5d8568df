// The GPU's schedule for decision trees. A block's threads each take one row down one tree, and
// then each add the leaves' votes, in order, for one row and one target.
#pragma once

#include "schedule/recipe.h"

namespace modelc::cuda {

Recipes treeRecipes(const FusedKernel &kernel);

} // namespace modelc::cuda
