// Reads the attributes of the tree ensembles, in their two layouts, and refuses malformed trees.
#pragma once

#include "ir/graph/forest.h"
#include "onnx/import/op_context.h"

namespace modelc {

struct Vote {
  int32_t leaf;
  int32_t target;
  double weight;
};

struct StatedTrees {
  /// Only its roots, branches and sets.
  Forest forest;
  /// All branches, each after its children.
  std::vector<Forest::Child> bottomUp;
  int64_t leafCount = 0;
  std::vector<Vote> votes;
  /// Float64 if the input or an attribute is, and otherwise Float32.
  DType dtype = DType::Float32;
};

/// Of TreeEnsembleRegressor or TreeEnsembleClassifier, whose lists of votes start with `prefix`.
StatedTrees readNodeLists(OpContext &op, const std::string &prefix, int64_t targetCount);
/// Of TreeEnsemble, which lists branches and leaves apart.
StatedTrees readBranchLists(OpContext &op, int64_t targetCount);

/// The attribute `name`, or `name`_as_tensor.
Reals realsOf(const OpContext &op, const std::string &name);

} // namespace modelc
