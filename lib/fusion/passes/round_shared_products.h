#pragma once

#include "fusion/fused_kernel.h"

namespace modelc {

/// Keeps a product that is used more than once from being contracted into an FMA. Otherwise one use
/// would see it rounded and another not, and `x * s - max(x * s)` could be far from zero.
void roundSharedProducts(FusedKernel &kernel);

} // namespace modelc
