// An Attention in the terms that flash attention reads it in.
#pragma once

#include "cuda/schedules/operands.h"
#include "fusion/softmax.h"
#include "machine/machine.h"

namespace modelc::cuda {

struct AttentionOperands {
  /// Has `packer` copy what tensor cores cannot read in place.
  AttentionOperands(const Attention &attention, const DotInstruction &mma, OperandPacker &packer);

  Gemm scores;
  Gemm output;
  Matrix queries, keys, values;
  /// What the softmax is taken of, in the terms of `scores`. What it loads along the keys has an
  /// even length.
  Expr score;
  Softmax::Zeroed zeroed = Softmax::Zeroed::None;
};

} // namespace modelc::cuda
