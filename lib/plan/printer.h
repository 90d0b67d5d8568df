// A plan as text, for people and for tests. The graph JSON is the form for programs.
#pragma once

#include "plan/plan.h"

namespace modelc {

/// The loop IR of each kernel that the steps launch, and then the steps.
std::string toString(const Steps &steps);

/// The steps, and then where each buffer lives.
std::string toString(const Plan &plan);

} // namespace modelc
