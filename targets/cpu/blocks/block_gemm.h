// The schedules of a MatMul by block-quantized weights. They sum each block without its scale, in
// integers if the left operand is quantized too, and keep the weights packed until they are in
// registers.
#pragma once

#include "cpu/blocks/block_weights.h"
#include "cpu/gemm/tiles.h"
#include "schedule/recipe.h"

namespace modelc::cpu {

/// For a Product that asBlockGemm() takes. It chooses a tile unless one is given.
Tilings blockGemmTilings(const Product &product, std::optional<Tile> given, OperandPacker &packer,
                         const ScheduleContext &context);

} // namespace modelc::cpu
