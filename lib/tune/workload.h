// The sizes and inputs at which a model is tuned.
#pragma once

#include "ir/graph/graph.h"
#include "runner/compiled_model.h"

namespace modelc {

struct Workload {
  std::vector<Tensor> inputs;
  /// Those that do not start empty, by name.
  std::map<std::string, Tensor> states;
  DimensionValues dimensions;
  /// The dimensions whose values neither the user nor the model has given.
  DimensionValues assumed;
};

/// Takes the `given` inputs, or else seeds some at the typical extents. A dimension with no typical
/// value is 1 if it is an input's first, 0 if only states have it, and otherwise what the cost
/// models assume.
Workload workloadFor(const Graph &graph, const CompiledLibrary &library,
                     const std::optional<std::vector<Tensor>> &given);

/// The value of a size or a guard. Nothing if it depends on more than these dimensions.
std::optional<int64_t> valueAt(const Expr &formula, const DimensionValues &dimensions);

/// "batch=1, length=128".
std::string toString(const DimensionValues &dimensions);

} // namespace modelc
