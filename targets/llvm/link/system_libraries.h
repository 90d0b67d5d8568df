#pragma once

#include "runtime/objects.h"
#include "support/files.h"

#include <vector>

namespace modelc::llvmgen {

/// The libc and libm to link with: stubs, which are written to `folder`. But a plug-in's code may
/// call anything in libc, so it gets the real ones where that can be.
std::vector<std::string> systemLibraries(bool hasForeignCode, Architecture architecture,
                                         const Path &folder);

} // namespace modelc::llvmgen
