#pragma once

#include "llvm/target_cpu.h"

#include <llvm/IR/IRBuilder.h>

namespace modelc::llvmgen {

/// Translates Op::Dot.
llvm::Value *emitDot(llvm::IRBuilder<> &builder, const TargetCpu &machine, llvm::Value *pair,
                     llvm::Value *pairs);

} // namespace modelc::llvmgen
