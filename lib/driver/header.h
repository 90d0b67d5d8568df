// Generates the C header through which an application calls a compiled library.
#pragma once

#include "plan/plan.h"

namespace modelc {

/// The library's own name for modelc_get_api.
std::string entryPointOf(const Plan &plan);

/// NAME.h, which needs nothing but the C standard library.
std::string generateHeader(const Plan &plan);

} // namespace modelc
