// From a plan's GPU kernels to a fatbin.
#pragma once

#include "cuda/toolchain/nvcc.h"
#include "cuda/toolchain/resources.h"
#include "llvm/code_cache.h"

namespace modelc::cuda {

struct GpuKernels {
  /// NAME.cu.
  std::string source;
  std::string fatbin;
  ResourceReport resources;
};

struct GpuBuild {
  Path nvcc;
  std::vector<int> architectures;
  int jobs = 1;
  /// Where to keep the PTX, the fatbin and the report of ptxas, if anywhere.
  Path listings;
  bool hasDependentLaunch = false;
};

/// Runs nvcc, unless the cache has what it would make.
GpuKernels compileGpuKernels(const Steps &steps, const GpuBuild &build, llvmgen::CodeCache &cache);

} // namespace modelc::cuda
