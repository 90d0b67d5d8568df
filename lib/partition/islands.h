// Finds islands: small groups of GPU nodes surrounded by host nodes, which would be faster on the
// host than with the copies to and from the GPU.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// The positions of each island's nodes. An island is connected, and touches no input or output
/// that the caller may keep on the GPU.
std::vector<std::vector<size_t>> findCheapIslands(const Graph &graph,
                                                  const std::vector<bool> &isOnGpu);

} // namespace modelc
