// Reads and writes a single tensor as a .pb file, the format of ONNX's test data.
#pragma once

#include "ir/tensor/tensor.h"
#include "support/files.h"

namespace modelc {

/// Reads a serialized TensorProto into new, aligned memory. A bad file is a usage error.
Tensor readTensorProto(const Path &file);
void writeTensorProto(const Path &file, const Tensor &tensor, const std::string &name);

} // namespace modelc
