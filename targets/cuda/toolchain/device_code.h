#pragma once

#include "driver/compile.h"
#include "llvm/code_cache.h"
#include "plan/plan.h"

namespace modelc {

struct GpuKernels {
  /// NAME.cu.
  std::string source;
  std::string fatbin;
  ResourcesByKernel resources;
};

/// Runs nvcc, unless the cache has what it would make.
GpuKernels compileGpuKernels(const Steps &steps, const CompileOptions &options,
                             llvmgen::CodeCache &cache);

} // namespace modelc
