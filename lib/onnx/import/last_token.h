// Applies --last-token.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// Cuts an output down to its last position along axis 1. The kernel pass `last-token` then spares
/// the work on the others.
void keepLastToken(Graph &graph, const std::string &output);

} // namespace modelc
