// What a user should hear about a plan, although it is no mistake.
#pragma once

#include "driver/compile.h"
#include "llvm/link/static_library.h"

namespace modelc {

/// Gives notes on the passes' remarks and on waits for the GPU, or refuses the waits if asked to.
void reportOnPlan(const Plan &plan, const CompileOptions &options);

/// Says what else a program must link with, or what a microcontroller's flash and RAM must hold.
void reportOnStaticLibrary(const Plan &plan, const llvmgen::Footprint &footprint,
                           const CompileOptions &options);

} // namespace modelc
