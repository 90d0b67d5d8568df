// The schedule of an integer product on a CPU that multiplies bytes only into sums of 16 bits, as
// AVX2 does. It is exact, since it takes the weights in runs that cannot overflow: see
// run_packing.h. The smaller the weights, the longer the runs and the rarer the widening.
#pragma once

#include "cpu/gemm/tiles.h"
#include "schedule/packing.h"
#include "schedule/recipe.h"

namespace modelc::cpu {

/// Nothing if the machine has a better instruction, or if widening both operands to int16 would be
/// quicker with these weights.
std::optional<Tilings> byteRunTilings(const Product &product, std::optional<Tile> given,
                                      OperandPacker &packer, const ScheduleContext &context);

} // namespace modelc::cpu
