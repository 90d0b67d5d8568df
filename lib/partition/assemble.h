// Joins the regions that back ends compile into one plan.
#pragma once

#include "partition/partition.h"

namespace modelc {

/// Has each back end compile its regions, and joins their steps with copies between devices:
/// one for each tensor and device. An input belongs on the device that reads it first, and an
/// output on the one that computes it. Memory is not yet planned.
Plan assemblePlan(const Graph &graph, std::vector<AssignedRegion> regions);

} // namespace modelc
