// Computes a convolution tap by tap where much of its windows is padding.
#pragma once

#include "fusion/fused_kernel.h"
#include "machine/machine.h"

namespace modelc::cpu {

/// The cycles that it takes so. Nothing if the pass `skip-padding` would leave it alone.
std::optional<double> cyclesWithoutPadding(const Product &conv, VectorUnit unit);

} // namespace modelc::cpu
