// Checks that this CPU has the features that the library was compiled for, so that a mismatch is an
// error and not an illegal instruction.
#pragma once

#include "runtime/core/status.h"

namespace modelc::runtime {

/// Fails if this machine lacks any of `features`, which are LLVM's names with commas between them.
/// Those that generated code cannot come to use (cryptography, system instructions) are ignored,
/// since virtual machines often hide them.
Status checkCpuFeatures(const char *cpuName, const char *features, ModelcError *error);

} // namespace modelc::runtime
