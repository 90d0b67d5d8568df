// Decides which states are updated in place.
#pragma once

#include "partition/partition.h"

namespace modelc {

/// Describes the graph's states, but for their devices, and hands those that can be updated in
/// place to their regions. A state that grows and yet must be copied gets a remark.
std::vector<PlannedState> planStates(const Graph &graph, std::vector<AssignedRegion> &regions,
                                     std::vector<Remark> &remarks);

} // namespace modelc
