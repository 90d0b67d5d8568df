// The convolution that Conv shares with its quantized variants.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// Convolves as the node's attributes say, without a bias. Half types give float32.
Value convolve(OpContext &op, const Value &image, const Value &filter);

} // namespace modelc
