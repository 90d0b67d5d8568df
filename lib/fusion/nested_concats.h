// Finds the Concats that can be stored inside another, as in a DenseNet block, where each extends
// the one before. None of them is then copied.
#pragma once

#include "ir/graph/graph.h"

#include <unordered_set>

namespace modelc {

/// Where a tensor lies in a larger one, along the axis that both are joined on.
struct Nesting {
  Value storage;
  Expr start;
};

/// By the result of each inner Concat. Only those of up to `mostParts` parts count, and no `pinned`
/// tensor is stored in another or holds another.
std::unordered_map<Value, Nesting> findNestedConcats(const std::vector<Node> &primitives,
                                                     const std::unordered_set<Value> &pinned,
                                                     size_t mostParts);

} // namespace modelc
