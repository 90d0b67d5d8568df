// The back end "cpu", which takes every node that has code for the host.
#pragma once

#include "partition/backend.h"

namespace modelc::cpu {

/// What the kernel passes know about it.
PassTarget passTargetFor(Machine machine);

std::unique_ptr<Backend> makeBackend(PassTarget target, KernelPipeline pipeline, Tuning tuning);

} // namespace modelc::cpu
