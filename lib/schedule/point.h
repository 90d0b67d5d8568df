// What the schedules of Loops have in common on every target.
#pragma once

#include "fusion/fused_kernel.h"
#include "kernel/kernel_builder.h"
#include "kernel/vectorize.h"

namespace modelc {

/// Coalesces the axes. Unless the loops reduce along rows, also rearranges constants so that they
/// too are contiguous along the last axis.
Loops prepareLoops(Loops loops);
/// Just the second of those.
Loops withContiguousConstants(Loops loops);

/// Whether the reduced axes have at most this many points, so that their loops can be unrolled.
bool isSmallWindow(const Loops &loops, int64_t mostPoints);

/// Emits all that the loops do at one point of their axes in each lane. `inner` is the kind of the
/// loops over the reduced axes.
void computePoint(KernelBuilder &b, const Vectorizer &vectorize, const Loops &loops,
                  const Indices &point, const Expr &active, LoopKind inner = LoopKind::Serial);

} // namespace modelc
