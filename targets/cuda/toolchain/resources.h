// Reads what ptxas reports about each kernel.
#pragma once

#include "plan/plan.h"

namespace modelc::cuda {

/// What one kernel takes on one architecture.
struct KernelResources {
  int architecture = 0;
  int64_t registers = 0;
  int64_t spillBytes = 0;
  int64_t stackBytes = 0;
  int64_t sharedBytes = 0;
  double occupancy = 0;
};

/// For each kernel of a plan, by its name: each architecture, oldest first.
using ResourceReport = std::map<std::string, std::vector<KernelResources>>;

ResourceReport readResources(std::string_view report, const Steps &steps);

/// As the graph JSON shows them.
ResourcesByKernel detailsOf(const ResourceReport &resources);

} // namespace modelc::cuda
