// Rearranges a constant far faster than the general evaluator does, for packing weights.
#pragma once

#include "ir/graph/primitives.h"

namespace modelc {

/// Evaluates a Map of static shape that only loads from a constant, if the offset and the bounds
/// that the load tests are linear in the axes. Elements of 2 and 4 bits come out packed.
std::optional<Tensor> evaluateStridedCopy(const Map &map);

} // namespace modelc
