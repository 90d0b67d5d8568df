// Links a shared library with LLD inside this process, so that compiling needs no system linker.
#pragma once

#include "llvm/link/data_object.h"
#include "llvm/target_cpu.h"
#include "support/files.h"

namespace modelc::llvmgen {

/// Links objects with the runtime into a library that needs only libc, libm and any shared
/// libraries among the plug-ins' `foreign` files. It exports modelc_get_api, and `alias` as a
/// second name for it. One of the objects must have room for the weights; see writeDataObject().
void linkLibrary(const std::vector<Path> &objects, const std::vector<Path> &foreign,
                 const std::vector<DataSymbol> &weights, const TargetCpu &cpu,
                 const std::string &alias, const Path &workFolder, const Path &library);

} // namespace modelc::llvmgen
