// The CPU instructions that multiply several narrow elements and add them to one wide sum.
#pragma once

#include "llvm/target_cpu.h"

#include <llvm/IR/IRBuilder.h>

namespace modelc::llvmgen {

/// Those that a CPU has, the best first. Any CPU has one for centered bytes, and one
/// that stands in for bfloat16.
std::vector<DotInstruction> dotInstructionsOf(const TargetCpu &cpu);

/// Translates an Op::Dot, given its three operands. Where the CPU has no instruction of those types
/// and that width, it is spelled out in plain arithmetic.
llvm::Value *emitDot(llvm::IRBuilder<> &builder, const TargetCpu &cpu, const Expr &dot,
                     llvm::Value *sums, llvm::Value *group, llvm::Value *groups);

} // namespace modelc::llvmgen
