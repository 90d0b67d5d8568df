#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// The graph as text, one node to a line. With `bodies`, composites show their primitives.
std::string toString(const Graph &graph, bool bodies = false);

/// The same with other text in place of the nodes.
std::string toString(const Graph &graph, const std::string &nodes);

} // namespace modelc
