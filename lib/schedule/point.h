#pragma once

#include "kernel/kernel_builder.h"
#include "kernel/vectorize.h"

namespace modelc {

/// Emits all that a kernel does at one point of its axes in each lane, sweeping step by step.
void computePoint(KernelBuilder &b, const Vectorizer &vectorize, const FusedKernel &kernel,
                  const Indices &point, const Expr &active, LoopKind steps = LoopKind::Serial);

} // namespace modelc
