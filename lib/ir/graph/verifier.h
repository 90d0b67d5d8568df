// Checks that a graph obeys the rules stated in graph.h, to catch bugs in importers and passes.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// A broken rule is an internal error.
void verify(const Graph &graph);

} // namespace modelc
