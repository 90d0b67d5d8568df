// The functions of a runtime::Program.
#pragma once

#include "llvm/emit/emit.h"

namespace modelc::llvmgen {

/// What the status codes of kernels stand for. They count from 1.
struct IndexErrors {
  explicit IndexErrors(const Plan &plan);

  std::vector<std::string> messages;
  /// By a launch's checks, the code of the first.
  std::map<std::vector<std::string>, int64_t> firstCodes;
};

/// The GPU kernels, in the order in which the plan numbers them.
std::vector<std::string> cudaKernelNames(const Plan &plan);

/// A failed requirement returns its position in the plan, counted from 1.
llvm::Function *emitPrepare(llvm::Module &module, const Plan &plan, const TargetCpu &cpu);

/// The function that emitRun() defines.
llvm::Function *declareRun(llvm::Module &module, size_t level);

} // namespace modelc::llvmgen
