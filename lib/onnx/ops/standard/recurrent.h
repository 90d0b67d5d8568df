// The LSTM, for operators that differ from it only in how they hold their weights.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// Multiplies the last axis of `x` by one direction of the input `weights`, which is W or R.
using WeightProduct = std::function<Value(const Value &x, size_t weights, int64_t direction)>;

/// An LSTM whose W and R are [direction, K, gate], and are read only by `multiply`.
Values lstmWithTransposedWeights(OpContext &op, const WeightProduct &multiply);

} // namespace modelc
