// The schedule whose vectors run along the last axis: pointwise work, and whatever no other takes.
#pragma once

#include "fusion/fused_kernel.h"
#include "kernel/launch.h"
#include "machine/machine.h"

namespace modelc::cpu {

/// The lanes that suit these loops, and then others that would do.
std::vector<int> lanesForPoints(const Loops &loops, VectorUnit unit);

Launch buildPoints(const Loops &loops, int lanes);

} // namespace modelc::cpu
