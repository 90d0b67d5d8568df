// Runs the original ONNX model in the interpreter, to get the outputs that a library is checked
// against.
#pragma once

#include "onnx/import/import.h"
#include "runner/compiled_library.h"

namespace modelc {

struct RoundingNoise;

/// The ONNX model that `library` was compiled from, for the interpreter to run on `inputs`.
/// `options` holds the constants and the custom operators that it was compiled with.
Graph importReference(const CompiledLibrary &library, const Path &model,
                      std::span<const Tensor> inputs, ImportOptions options);

/// The interpreter's outputs, or nothing if it meets an index or a size that the model refuses.
std::optional<std::vector<Tensor>> interpretIfInRange(const Graph &model,
                                                      std::span<const Tensor> inputs,
                                                      const RoundingNoise *noise = nullptr);

} // namespace modelc
