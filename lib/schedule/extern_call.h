// Wraps code that modelc did not generate, so that the plan can call it like a kernel.
#pragma once

#include "schedule/call.h"

namespace modelc {

Call callExtern(const ExternCode &code, const Values &inputs, const Values &outputs,
                Origins origins);

} // namespace modelc
