// Multiplies int8 rows by block-quantized weights with the CPU's dot instructions.
#pragma once

#include "cpu/blocks/block_weights.h"
#include "cpu/gemm/tiles.h"

namespace modelc::cpu {

/// The left operand, in terms of its Gemm's axes.
struct IntegerRows {
  /// A load, contiguous along the K axis.
  Expr number;
  Expr scale;
  /// The sum of the block's numbers, negated, and times the weights' zero point if that is a
  /// constant. The instruction takes the weights with their zero point, and this takes it out.
  Expr correction;
  DotInstruction instruction;
};

/// Nothing unless the rows are int8 with a scale for each block, and an instruction suits.
std::optional<IntegerRows> prepareIntegerRows(const BlockGemm &problem, const Machine &machine,
                                              OperandPacker &packer);

/// The tiles refer to the arguments.
std::unique_ptr<Tiles> makeIntegerTiles(KernelBuilder &b, const BlockGemm &problem,
                                        const BlockPanels &panels, const IntegerRows &lhs,
                                        Tile tile, const Machine &machine);

} // namespace modelc::cpu
