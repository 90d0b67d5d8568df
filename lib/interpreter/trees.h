// The reference for TreeEnsemble: takes each row down each tree, testing as the model says.
#pragma once

#include "ir/graph/forest.h"

namespace modelc {

/// From [row, feature] to [row, target].
Tensor combineVotes(const Forest &forest, const Tensor &features);

} // namespace modelc
