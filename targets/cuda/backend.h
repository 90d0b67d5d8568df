// The back ends that run on the GPU.
#pragma once

#include "partition/backend.h"

namespace modelc::cuda {

/// What the kernel passes know about the back end "cuda". `gpu` is from describeGpu().
PassTarget passTargetFor(const Machine &gpu, const PrecisionOptions &precision);

/// The back end "cuda".
std::unique_ptr<Backend> makeBackend(PassTarget target, KernelPipeline pipeline, Tuning tuning);

/// The back end "cublas". It gives MatMul and Gemm to cuBLAS, and what remains of them, such as a
/// bias, to `rest`.
std::unique_ptr<Backend> makeCublasBackend(PassTarget target, std::unique_ptr<Backend> rest);

} // namespace modelc::cuda
