// A block takes some queries of one head past all its keys, a tile at a time. It keeps each row's
// largest score so far, and rescales what it has summed whenever that grows, so the scores never
// leave the registers.
#pragma once

#include "cuda/schedules/access.h"
#include "cuda/schedules/operands.h"
#include "cuda/schedules/softmax.h"
#include "kernel/kernel.h"

namespace modelc::cuda {

/// Whether a chain that chainAttention() has found is a softmax between two products on tensor
/// cores, with heads that fit into shared memory.
bool canScheduleAttention(const FusedKernel &kernel, const Options &options);

/// Such a kernel, with its operands ready.
struct Attention {
  Attention(const FusedKernel &kernel, const Options &options, Operands &operands);

  Precision precision;
  Gemm scores;
  Gemm mix;
  Stores epilogue;
  Matrix queries, keys, values;
  /// What the softmax is taken of, in the terms of `scores`. What it loads along the keys has an
  /// even length.
  Expr score;
  Softmax::Zeroed zeroed = Softmax::Zeroed::None;
};

Variant scheduleAttention(const Attention &attention, const Unaligned &unaligned);

} // namespace modelc::cuda
