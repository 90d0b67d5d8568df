// Replaces a node's results with equal values that exist already, and removes what is then unused.
// The passes that eliminate nodes are built on this.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

using Replacements = std::unordered_map<Value, Value>;

/// Visits the nodes in order. `findEquals` returns, for any of a node's outputs by position, an
/// earlier value or a constant that equals it; later nodes then read that instead. What is left
/// unused is removed. Returns whether anything changed.
bool forwardResults(Graph &graph, const std::function<Values(Node &)> &findEquals);

/// Makes the graph return the replacements of its outputs, under the outputs' names.
void replaceOutputs(Graph &graph, const Replacements &replacements);

/// Whether a Map with the shape of `map` and the value `element` would be an exact copy of `x`.
bool isCopyOf(const Value &x, const Map &map, const Expr &element);

} // namespace modelc
