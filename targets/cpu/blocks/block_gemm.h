// The schedules of a MatMul by block-quantized weights. They sum each block without its scale, in
// integers if the left operand is quantized too, and keep the weights packed until they are in
// registers.
#pragma once

#include "cpu/blocks/block_weights.h"
#include "schedule/recipe.h"

namespace modelc::cpu {

/// `kernel` is a Product that asBlockGemm() takes.
Recipes blockGemmRecipes(const FusedKernel &kernel, const ScheduleContext &context);

} // namespace modelc::cpu
