#include "llvm/llvm_target.h"

#include "support/interrupt.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <llvm/Config/llvm-config.h>
#include <mutex>

namespace modelc::llvmgen {
namespace {

void optimize(llvm::Module &module, llvm::TargetMachine &target) {
  // Schedules have already vectorized and unrolled whatever is worth it.
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = false;
  tuning.LoopInterleaving = false;
  tuning.SLPVectorization = false;
  tuning.LoopUnrolling = false;

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder passes(&target, tuning);
  passes.registerModuleAnalyses(modules);
  passes.registerCGSCCAnalyses(callGraph);
  passes.registerFunctionAnalyses(functions);
  passes.registerLoopAnalyses(loops);
  passes.crossRegisterProxies(loops, functions, callGraph, modules);
  passes.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2).run(module, modules);
}

std::string emit(llvm::Module &module, llvm::TargetMachine &target, llvm::CodeGenFileType type) {
  llvm::SmallString<0> contents;
  llvm::raw_svector_ostream stream(contents);
  llvm::legacy::PassManager passes;
  invariant(!target.addPassesToEmitFile(passes, stream, nullptr, type), "LLVM cannot emit a file");
  passes.run(module);
  return std::string(contents);
}

} // namespace

const llvm::Target &findTarget(const std::string &triple) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { exitOutOfMemory(); });
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeWebAssemblyTargetInfo();
    LLVMInitializeWebAssemblyTarget();
    LLVMInitializeWebAssemblyTargetMC();
    LLVMInitializeWebAssemblyAsmPrinter();
    LLVMInitializeARMTargetInfo();
    LLVMInitializeARMTarget();
    LLVMInitializeARMTargetMC();
    LLVMInitializeARMAsmPrinter();
  });
  std::string problem;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(llvm::Triple(triple), problem);
  invariant(target, problem);
  return *target;
}

void setTarget(llvm::Module &module, const TargetCpu &cpu) {
  module.setTargetTriple(llvm::Triple(cpu.triple));
  module.setDataLayout(module.getTargetTriple().computeDataLayout());
}

void describeModule(const llvm::Module &module, const TargetCpu &cpu, ContentHash &hash) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, nullptr);
  hash.add("LLVM " LLVM_VERSION_STRING)
      .add(cpu.triple)
      .add(cpu.name)
      .add(cpu.featureOverrides)
      .add(text);
}

std::string compileModule(llvm::Module &module, const TargetCpu &cpu, const Path &listing) {
  llvm::TargetOptions options;
  options.EmitStackSizeSection = cpu.architecture == Architecture::Thumb;
  const std::unique_ptr<llvm::TargetMachine> target(
      findTarget(cpu.triple)
          .createTargetMachine(module.getTargetTriple(), cpu.name, cpu.featureOverrides, options,
                               hasOperatingSystem(cpu.architecture) ? llvm::Reloc::PIC_
                                                                    : llvm::Reloc::Static));

  std::string text;
  llvm::raw_string_ostream stream(text);
  if (llvm::verifyModule(module, &stream))
    throw internalError("invalid LLVM IR: " + text);
  optimize(module, *target);
  if (!listing.empty()) {
    module.print(stream, nullptr);
    writeFile(listing.string() + ".ll", text);
    writeFile(listing.string() + ".s",
              emit(*llvm::CloneModule(module), *target, llvm::CodeGenFileType::AssemblyFile));
  }
  return emit(module, *target, llvm::CodeGenFileType::ObjectFile);
}

} // namespace modelc::llvmgen
