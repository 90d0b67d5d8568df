// Provides the libc and libm to link against, as generated stubs, so that linking needs no sysroot.
#pragma once

#include "runtime/objects.h"
#include "support/files.h"

#include <vector>

namespace modelc::llvmgen {

/// Writes the stubs to `folder`. A plug-in's code may call anything in libc, so with such code this
/// returns the real libraries, unless it is cross-compiling.
std::vector<std::string> systemLibraries(bool hasForeignCode, Architecture architecture,
                                         const Path &folder);

} // namespace modelc::llvmgen
