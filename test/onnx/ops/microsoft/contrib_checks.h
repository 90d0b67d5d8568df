// Helpers that test one of ONNX Runtime's operators as a single node, on small generated inputs.
#pragma once

#include "onnx/checks.h"

namespace modelc {

/// The floats sin(1.7 i² + phase).
Tensor wave(const Extents &extents, double phase);
/// 60 times the wave: around 128 as uint8, and around 0 as int8.
Tensor bytes(const Extents &extents, double phase);
Tensor signedBytes(const Extents &extents, double phase);

/// The floats (i * step % 17 - 8) / 8, and the bytes (i * step + first) % 256.
Tensor eighths(const Extents &extents, int64_t step);
Tensor steppedBytes(const Extents &extents, int64_t step, int64_t first = 0);

inline Tensor scale(double value) { return floats({}, {value}); }
inline Tensor zeroPoint(int64_t value) { return ints({}, {value}, DType::UInt8); }

struct NodeCase {
  /// With its attributes, as in "com.microsoft.QuickGelu<alpha = 1.0>".
  std::string operation;
  std::vector<std::optional<Tensor>> inputs;
  /// Of the default domain.
  int opset = 14;

  /// The node as a model, whose inputs are "input0", "input1", ...
  std::string model(size_t outputCount) const;
  /// Without those that are omitted.
  Tensors givenInputs() const;
};

void checkNode(const NodeCase &node, const Tensors &expected);
void checkNodeRefused(const NodeCase &node, const std::vector<std::string> &phrases);

} // namespace modelc
