// The schedule of a depthwise convolution or a pooling: several windows side by side, with vectors
// along the channels.
#pragma once

#include "fusion/fused_kernel.h"
#include "kernel/kernel_builder.h"

namespace modelc::cpu {

/// A window's row is unrolled, and beyond this the code would be long for no gain.
inline constexpr int64_t widestUnrolledWindow = 7;

/// Whether the loops slide a small window along rows, with the channels last.
bool slidesWindow(const Loops &loops, int lanes);

/// Calls its argument for some vectors of channels, with each lane's channel and whether it exists.
using ChannelLoop = std::function<void(const std::function<void(const Expr &, const Expr &)> &)>;

/// All the windows of one row. `row` has an index for each axis but the last two.
void emitWindows(KernelBuilder &b, const Loops &loops, const Vectorizer &vectorize,
                 const Indices &row, const ChannelLoop &forEachChannel);

Launch buildWindows(const Loops &loops, int lanes);

} // namespace modelc::cpu
