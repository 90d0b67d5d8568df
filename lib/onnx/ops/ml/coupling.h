// Pairwise coupling: a probability for each class, from those of each class against each other.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// `against` is [row, i, j], the probability of class i rather than j, and 0 where they are the
/// same. The result is [row, class].
Value coupledProbabilities(OpContext &op, const Value &against);

} // namespace modelc
