// The schedule of a depthwise convolution or a pooling: several windows side by side, with vectors
// along the channels.
#pragma once

#include "fusion/fused_kernel.h"
#include "kernel/launch.h"

namespace modelc::cpu {

/// Whether the loops slide a small window along rows of a fixed length, with the channels last.
bool slidesWindow(const Loops &loops, int lanes);

Launch buildWindows(const Loops &loops, int lanes);

} // namespace modelc::cpu
