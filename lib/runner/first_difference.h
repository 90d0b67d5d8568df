// Finds the first node at which a compiled library's results differ from the interpreter's.
#pragma once

#include "ir/graph/graph.h"
#include "runner/compare.h"
#include "runner/compiled_model.h"

namespace modelc {

struct Difference {
  /// The ONNX node, and its result that is off.
  Origin node;
  std::string tensor;
  std::string summary;
  /// The kernel that stores it, and all the nodes fused into that.
  std::string kernel;
  std::vector<std::string> fusedNodes;
};

/// Compares each tensor that the library stores, as `run` shows it to an observer, with the one of
/// that name in the model. A value that stays inside a kernel or a loop cannot be seen.
std::optional<Difference>
findFirstDifference(const CompiledLibrary &library, const Graph &model,
                    std::span<const Tensor> inputs, const Tolerance &tolerance,
                    const std::function<void(const CompiledModel::Observer &)> &run);

} // namespace modelc
