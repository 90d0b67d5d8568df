// The GPU's schedules for a Product, and the choice among them.
#pragma once

#include "cuda/schedules/operands.h"
#include "cuda/schedules/product_block.h"
#include "schedule/recipe.h"

namespace modelc::cuda {

/// Dynamic rows get a GEMV for very few, and a tiling for each of several ranges.
Recipes productRecipes(const FusedKernel &kernel, const ScheduleContext &context);

/// A MatMul or implicit-GEMM convolution in float32 or int32, tiled through shared memory.
Launch buildGemm(const TiledProduct &product, const Unaligned &unaligned);

/// The same on tensor cores, with the next K tiles of both operands on their way meanwhile.
Launch buildTensorGemm(const TiledProduct &product, const Matrix &lhs, const Matrix &rhs,
                       const Unaligned &unaligned);

} // namespace modelc::cuda
