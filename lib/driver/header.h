// Generates the C header through which an application calls a compiled library.
#pragma once

#include "plan/plan.h"
#include "runtime/objects.h"

namespace modelc {

/// The library's own name for modelc_get_api.
std::string entryPointOf(const Plan &plan);

/// NAME.h, which needs nothing but the C standard library. `extension` is the library's.
std::string generateHeader(const Plan &plan, std::string_view extension, Architecture architecture);

} // namespace modelc
