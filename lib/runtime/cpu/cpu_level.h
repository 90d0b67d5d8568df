// Chooses among the CPU levels that the library has code for.
#pragma once

#include "runtime/core/status.h"

namespace modelc::runtime {

/// Sets `level` to the position in Program::cpuLevels of the one named `forced`, or if that is
/// null, of the best that this CPU can run.
Status chooseCpuLevel(const char *forced, int64_t &level, ModelcError *error);

} // namespace modelc::runtime
