// The two functions of a runtime::Program.
#pragma once

#include "llvm/emit/emit.h"

namespace modelc::llvmgen {

/// The GPU kernels, in the order in which the plan numbers them.
std::vector<std::string> cudaKernelNames(const Plan &plan);

/// A failed requirement returns its position in the plan, counted from 1.
llvm::Function *emitPrepare(llvm::Module &module, const Plan &plan);

/// Appends to `indexErrors` the messages that its kernels' status codes stand for.
llvm::Function *emitRun(llvm::Module &module, const Plan &plan,
                        std::vector<std::string> &indexErrors);

} // namespace modelc::llvmgen
