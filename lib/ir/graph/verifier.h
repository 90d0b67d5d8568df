#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// Throws an internal error if the graph breaks a rule stated in graph.h.
void verify(const Graph &graph);

} // namespace modelc
