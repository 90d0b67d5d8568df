#pragma once

#include "llvm/target_cpu.h"

#include <llvm/IR/IRBuilder.h>

namespace modelc::host {

/// Translates Op::Dot.
llvm::Value *emitDot(llvm::IRBuilder<> &builder, const Machine &machine, llvm::Value *pair,
                     llvm::Value *pairs);

} // namespace modelc::host
