// Predicts the cycles that a convolution takes, for the passes that choose how to compute it.
#pragma once

#include "fusion/fused_kernel.h"
#include "machine/machine.h"

namespace modelc::cpu {

/// Another method must promise this much, to be worth its further kernels and its rounding.
inline constexpr double leastGain = 1.2;

/// The value that a spatial extent is expected to have.
int64_t expectedSide(const Expr &extent);

/// To multiply this many pixels of each sample by one tap of the filter, whose extents are static.
double cyclesPerTap(const ConvAxes &roles, double pixels, VectorUnit unit);
/// For every tap of every window.
double directCycles(const ConvAxes &roles, VectorUnit unit);

} // namespace modelc::cpu
