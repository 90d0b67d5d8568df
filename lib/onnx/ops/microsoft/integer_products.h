// The quantized matrix product with a float result that several of ONNX Runtime's operators share.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc::microsoft {

/// Stands for `(integers - zeroPoint) * scale`. The zero point may be undefined.
struct Quantized {
  Value integers, scale, zeroPoint;
};

/// Sums in integers, and gives float32. `b` may have a scale and a zero point for each column.
/// The bias, one for each column, may be undefined.
Value multiplyQuantized(OpContext &op, const Quantized &a, const Quantized &b, const Value &bias);

} // namespace modelc::microsoft
