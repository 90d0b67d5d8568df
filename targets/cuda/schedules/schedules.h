#pragma once

#include "cuda/schedules/access.h"
#include "cuda/schedules/operands.h"
#include "cuda/schedules/product_block.h"

namespace modelc::cuda {

/// A MatMul or implicit-GEMM convolution in float32 or int32, tiled through shared memory.
Variant scheduleGemm(const TiledProduct &product, const Unaligned &unaligned);

/// The same on tensor cores, with the next slabs of both operands on their way meanwhile.
Variant scheduleTensorGemm(const TiledProduct &product, const Matrix &lhs, const Matrix &rhs,
                           Precision precision, const Unaligned &unaligned);

/// A team of threads shares each row, and combines its sums with shuffles.
Variant scheduleRows(const FusedKernel &kernel, std::string name, const Unaligned &unaligned);

/// Pointwise work that reads across the direction in which it writes, turned in shared memory.
/// Nothing for any other kernel.
std::optional<Variant> scheduleTranspose(const FusedKernel &kernel);

/// One thread for each point, or vector of points.
Variant scheduleThreads(const FusedKernel &kernel, std::string name, const Unaligned &unaligned);

} // namespace modelc::cuda
