// Finds where a run stops for the GPU to catch up, which leaves the GPU idle until it goes on.
#pragma once

#include "plan/plan.h"

namespace modelc {

struct HostWait {
  Origin node;
  /// What the host needs: "needs a size that is computed on the GPU".
  std::string reason;
  /// Whether it is inside a loop that may make several trips.
  bool repeats = false;
};

/// Each point at which the host reads what the GPU computed, apart from the finished outputs.
std::vector<HostWait> findHostWaits(const Plan &plan);

/// "node '/loop' (Loop) needs ..., on every trip of a loop".
std::string describe(const HostWait &wait);

} // namespace modelc
