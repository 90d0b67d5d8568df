// Makes the back ends that a command line asks for.
#pragma once

#include "driver/compile.h"

namespace modelc {

/// What the kernel passes know about the CPU or the GPU.
PassTarget passTargetFor(Target target, const CompileOptions &options);

/// In order of preference: those that were asked for, then the target's own. `cpu` takes every
/// node, so the list ends there. `options` must outlive them.
Backends backendsFor(const CompileOptions &options);

} // namespace modelc
