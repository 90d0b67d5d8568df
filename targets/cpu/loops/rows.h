// The schedule whose vectors run along the last reduced axis: softmax, layer norm, sums of rows.
#pragma once

#include "fusion/fused_kernel.h"
#include "kernel/kernel_builder.h"
#include "machine/machine.h"

namespace modelc::cpu {

/// Several vectors at a time hide the latency of the accumulation, but leave a longer rest.
int lanesForRows(const Loops &loops, VectorUnit unit);

/// All that the loops do at one point of their axes.
void emitRow(KernelBuilder &b, Loops loops, const Indices &point, int lanes);

Launch buildRows(const Loops &loops, int lanes, VectorUnit unit);

} // namespace modelc::cpu
