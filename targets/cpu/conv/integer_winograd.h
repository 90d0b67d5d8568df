// The schedule of an 8-bit convolution by Winograd's method, for a CPU that must widen bytes to
// int16 anyway. The transforms are in integers, so the sums are exactly those of the direct method.
//
// The weights stay bytes, and are transformed in each run. A preparation transforms the smaller
// operand, and each task its own part of the larger one, into scratch.
#pragma once

#include "schedule/recipe.h"

namespace modelc::cpu {

/// Nothing if the kernel is no such convolution, or if the direct method would be about as quick.
std::optional<Recipe> integerWinogradRecipe(const FusedKernel &kernel,
                                            const ScheduleContext &context);

} // namespace modelc::cpu
