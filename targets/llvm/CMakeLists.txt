# The shared LLVM, not its components: LLD brings the shared one, and both at once abort at start-up.
modelc_library(llvm
  PUBLIC modelc_plan modelc_runtime
  PRIVATE dlpack::dlpack lldELF lldWasm lldCommon LLVM)
target_include_directories(modelc_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS})
set_property(SOURCE code_cache.cpp PROPERTY COMPILE_DEFINITIONS MODELC_VERSION="${PROJECT_VERSION}")
modelc_precompile(modelc_llvm <plan/plan.h> <llvm/IR/IRBuilder.h> <llvm/IR/Module.h>)
