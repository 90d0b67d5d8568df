#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// The nodes, by position, of each connected piece of GPU work that reads only what the host
/// computed and is read only there, if the copies would take longer than the host takes for it.
std::vector<std::vector<size_t>> findCheapIslands(const Graph &graph,
                                                  const std::vector<bool> &isOnGpu);

} // namespace modelc
