#pragma once

#include "plan/plan.h"

namespace modelc::cuda {

/// What each kernel of a plan takes on each architecture, from the report of ptxas.
ResourcesByKernel readResources(std::string_view report, const Steps &steps);

} // namespace modelc::cuda
