// Multiplies float rows by block-quantized weights. One row widens them in registers. More rows
// widen a panel at a time into scratch, and then take the float microkernel.
#pragma once

#include "cpu/blocks/block_weights.h"
#include "cpu/gemm/gemm_operands.h"
#include "cpu/gemm/tiles.h"

namespace modelc::cpu {

/// The product with its left operand in whole blocks.
PlainGemm prepareFloatRows(const BlockGemm &problem, Product product, const Machine &machine,
                           OperandPacker &packer);

/// The tiles refer to the arguments.
std::unique_ptr<Tiles> makeFloatTiles(KernelBuilder &b, const BlockGemm &problem,
                                      const BlockPanels &panels, const PlainGemm &rows, Tile tile,
                                      const Machine &machine);

} // namespace modelc::cpu
