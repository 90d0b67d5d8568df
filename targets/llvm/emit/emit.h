// From the loop IR and the plan to LLVM IR.
#pragma once

#include "llvm/cpu_levels.h"
#include "plan/plan.h"

namespace llvm {
class Function;
class Module;
} // namespace llvm

namespace modelc::llvmgen {

/// Declares a kernel's function, a runtime::HostKernel.
llvm::Function *declareKernel(llvm::Module &module, const std::string &name);
void emitKernel(llvm::Module &module, const Kernel &kernel, const TargetCpu &cpu);

/// Defines the function that runs the plan at one CPU level. One function that branched on the
/// level at each call would take LLVM far longer than all of these together.
void emitRun(llvm::Module &module, const Plan &plan, size_t level, const TargetCpu &cpu);

/// Defines modelcProgram. It refers to the function that runs each level that is the
/// firstLevelLike() itself, and to the data symbols below: on a microcontroller only to the host's
/// weights, and in a WebAssembly module to none.
void emitProgram(llvm::Module &module, const Plan &plan, const CpuLevels &levels);

inline constexpr std::array<const char *, deviceCount> weightsSymbols{"modelcHostWeights",
                                                                      "modelcCudaWeights"};
inline constexpr const char *fatbinSymbol = "modelcFatbin";
inline constexpr const char *graphJsonSymbol = "modelcGraphJson";
inline constexpr const char *weightsFileSymbol = "modelcWeightsFile";
inline constexpr const char *weightsHashSymbol = "modelcWeightsHash";

/// A WebAssembly module's memory is its stack, its weights, and then what the linker places.
inline constexpr int64_t wasmWeightsAddress = 1 << 20;

} // namespace modelc::llvmgen
