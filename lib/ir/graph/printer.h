// Prints a graph as text, for people and tests to read.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// One node to a line. With `bodies`, composites show their primitives.
std::string toString(const Graph &graph, bool bodies = false);

/// Only these nodes, indented as they would be in a graph.
std::string toString(const std::vector<Node> &nodes, bool bodies = false);

/// A graph with other text in place of the nodes.
std::string toString(const Graph &graph, const std::string &nodes);

} // namespace modelc
