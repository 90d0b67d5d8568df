// Assigns each node of a graph to a back end, and groups the nodes into regions that one back end
// compiles together.
#pragma once

#include "partition/backend.h"

namespace modelc {

/// --place: pins the nodes that match a pattern.
struct Pin {
  std::string pattern;
  std::string backend;
};

/// Whether the last of several back ends may take the nodes that the others leave.
enum class Fallback : uint8_t { Allowed, Forbidden };

struct AssignedRegion {
  Region region;
  const Backend *backend = nullptr;
  /// Why it is not on the first back end; empty if it is.
  std::string reason;
};

/// Gives each node to the first back end that takes it, unless it is pinned; of several pins the
/// last wins. A cheap island of GPU work falls back too; see findCheapIslands().
/// Regions are as large as can be, and each reads only from those before it.
std::vector<AssignedRegion> partition(const Graph &graph, const Backends &backends,
                                      const std::vector<Pin> &pins,
                                      Fallback fallback = Fallback::Allowed);

} // namespace modelc
