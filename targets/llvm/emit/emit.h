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

/// Defines modelcProgram. It refers to the kernels and to the data symbols below.
void emitProgram(llvm::Module &module, const Plan &plan, const CpuLevels &levels);

inline constexpr std::array<const char *, deviceCount> weightsSymbols{"modelcHostWeights",
                                                                      "modelcCudaWeights"};
inline constexpr const char *fatbinSymbol = "modelcFatbin";
inline constexpr const char *graphJsonSymbol = "modelcGraphJson";
inline constexpr const char *weightsFileSymbol = "modelcWeightsFile";
inline constexpr const char *weightsHashSymbol = "modelcWeightsHash";

} // namespace modelc::llvmgen
