// Links NAME.so.
#pragma once

#include "llvm/link/linker.h"

namespace modelc::llvmgen {

/// It needs only libc, libm and any shared libraries among the plug-ins' files.
void linkSharedLibrary(const LinkInputs &inputs, const Path &library);

} // namespace modelc::llvmgen
