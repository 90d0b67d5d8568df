// Runs LLVM's optimizer and code generator on a module, to get an object file for the target CPU.
#pragma once

#include "llvm/content_hash.h"
#include "llvm/target_cpu.h"
#include "support/files.h"

#include <memory>

namespace llvm {
class Module;
class Target;
} // namespace llvm

namespace modelc::llvmgen {

const llvm::Target &findTarget(const std::string &triple);

/// Must come before any code is emitted, since alignments follow from it.
void setTarget(llvm::Module &module, const TargetCpu &cpu);

/// Optimizes a module and returns its object file. With `listing` set, also writes the optimized IR
/// and the assembly to that path plus ".ll" and ".s".
std::string compileModule(llvm::Module &module, const TargetCpu &cpu, const Path &listing);

/// Adds to `hash` everything that affects the result of compileModule().
void describeModule(const llvm::Module &module, const TargetCpu &cpu, ContentHash &hash);

} // namespace modelc::llvmgen
