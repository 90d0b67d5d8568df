// Sizes all the memory of a plan for the largest shapes that it takes, as a microcontroller needs.
#pragma once

#include "plan/plan.h"

namespace modelc {

struct StaticMemory {
  /// What the caller gives each run.
  int64_t workspaceBytes = 0;
  /// The caller's inputs and outputs.
  int64_t portBytes = 0;
  /// The most bytes of each growing buffer, and of each of the two buffers of each state.
  std::vector<int64_t> growingBuffers;
  std::vector<int64_t> stateBuffers;
  /// Those buffers, with the runtime's own model and context.
  int64_t poolBytes = 0;
};

/// A size that has no bound, or none that a microcontroller could meet, is a model error.
StaticMemory staticMemoryOf(const Plan &plan);

} // namespace modelc
