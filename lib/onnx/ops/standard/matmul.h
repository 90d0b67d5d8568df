// The broadcasting matrix product that MatMul shares with its quantized and fused variants.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// NumPy's matmul. The product of half types is float32.
Value multiplyMatrices(OpContext &op, const Value &a, const Value &b);

} // namespace modelc
