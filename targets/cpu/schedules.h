#pragma once

#include "cpu/gemm/gemm_operands.h"
#include "cpu/gemm/register_tile.h"
#include "kernel/kernel_builder.h"

namespace modelc::cpu {

using llvmgen::VectorUnit;

/// Picks among the schedules below, apart from Winograd's.
std::vector<Call> schedule(const FusedKernel &kernel, VectorUnit unit);

/// A register-tiled MatMul or convolution, after any calls that prepare its operands.
std::vector<Call> scheduleGemm(const FusedKernel &kernel, const Gemm &gemm, VectorUnit unit);

/// A 3×3 convolution in fewer multiplications, or nothing if that would not be quicker.
std::optional<std::vector<Call>> scheduleWinograd(const FusedKernel &kernel, VectorUnit unit);

/// A kernel with feeders; see chainAttention().
std::vector<Call> scheduleAttention(const FusedKernel &kernel, VectorUnit unit);

/// Vectors run along the last reduced axis: softmax, layer norm, sums of rows.
Variant scheduleRows(const FusedKernel &kernel, VectorUnit unit);

/// Several windows side by side, with vectors along the channels: depthwise convolution and
/// pooling. Nothing unless the kernel slides a small window along rows of a fixed length.
std::optional<Variant> scheduleWindows(const FusedKernel &kernel, VectorUnit unit);

/// Vectors run along the last axis: pointwise work, and anything that no other schedule takes.
Variant scheduleLoops(const FusedKernel &kernel, VectorUnit unit);

// Parts of those that attention is built from.

struct PreparedGemm {
  Gemm gemm;
  Panels panels;
  Tile tile;
  /// Bring the operands into the forms that `gemm` and `panels` describe.
  std::vector<Call> calls;
};

PreparedGemm prepareGemm(const FusedKernel &kernel, Gemm gemm, VectorUnit unit);

/// What `build(false)` makes, after what `build(true)` makes for one row if `rows` is dynamic.
std::vector<Variant> variantsByRows(const Expr &rows, const std::function<Variant(bool)> &build);

/// All that a kernel of scheduleRows() does at one point of its axes.
void emitRow(KernelBuilder &b, FusedKernel kernel, const Indices &point, VectorUnit unit);

} // namespace modelc::cpu
