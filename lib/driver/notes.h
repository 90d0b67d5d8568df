// What a user should hear about a plan, although it is no mistake.
#pragma once

#include "driver/compile.h"

namespace modelc {

/// Gives notes on the passes' remarks and on waits for the GPU, or refuses the waits if asked to.
void reportOnPlan(const Plan &plan, const CompileOptions &options);

} // namespace modelc
