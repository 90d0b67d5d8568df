// Finds numbers or strings in a constant list, in time that grows with the logarithm of its length.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// For each element of `x`, the last position in `keys` that holds it, or else their number. NaN
/// matches NaN. The keys are a list of the type of `x`.
Value positionsIn(OpContext &op, const Operand &x, const Tensor &keys);

} // namespace modelc
