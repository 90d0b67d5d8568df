// Slices, splits and joins tensors, for the operators that work on lists of them.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// The part of `x` at one position along an axis, without that axis.
Value sliceAt(OpContext &op, const Value &x, size_t axis, const Expr &position);
/// Checks that the sizes make up the axis.
Values split(OpContext &op, const Value &x, size_t axis, const Shape &sizes);
/// These check that the parts fit together. stack() joins them along a new axis.
Value concatenate(OpContext &op, const Values &parts, int64_t givenAxis);
Value stack(OpContext &op, const Values &parts, int64_t axis);

} // namespace modelc
