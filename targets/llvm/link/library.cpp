#include "llvm/link/library.h"

#include "llvm/emit/emit.h"
#include "llvm/link/data_object.h"
#include "llvm/link/link.h"
#include "llvm/link/weights.h"
#include "llvm/llvm_target.h"
#include "support/parallel.h"

#include <llvm/IR/Module.h>

#include <set>

namespace modelc::llvmgen {
namespace {

/// Modules compile in parallel. Their size does not depend on the number of jobs, so nor does the
/// library.
constexpr size_t kernelsPerModule = 6;

DataSymbol textSymbol(const char *name, std::string_view text) {
  return {name, std::ssize(text) + 1, {{0, std::as_bytes(std::span(text))}}};
}

/// What plug-ins link in, each once. Objects that they hold in memory are written to `folder`.
std::vector<Path> filesOfRoutines(const Plan &plan, const Path &folder) {
  std::vector<Path> files;
  std::set<std::string_view> objects;
  for (const Call *call : routineCallsIn(plan.steps)) {
    const Routine &routine = *call->fallback().routine;
    if (!routine.object.empty() && objects.insert(routine.object).second)
      writeFile(files.emplace_back(folder / fmt::format("routine_{}.o", objects.size())),
                routine.object);
    for (const Path file : routine.files)
      if (!std::ranges::contains(files, file))
        files.push_back(file);
  }
  return files;
}

} // namespace

void buildLibrary(const Plan &plan, const LibraryOptions &options, CodeCache &cache,
                  const Path &library) {
  const TemporaryDirectory work(library.parent_path());
  const std::vector<const Kernel *> kernels = kernelsOn(Device::Host, plan.steps);
  const size_t kernelModules = (kernels.size() + kernelsPerModule - 1) / kernelsPerModule;

  std::vector<Path> objects(kernelModules + 1);
  parallelFor(objects.size(), options.jobs, [&](size_t i) {
    const std::string name = i < kernelModules ? fmt::format("kernels_{}", i) : "plan";
    llvm::LLVMContext context;
    llvm::Module module(name, context);
    if (i == kernelModules)
      emitProgram(module, plan, options.cpu);
    for (size_t k = i * kernelsPerModule; k < std::min((i + 1) * kernelsPerModule, kernels.size());
         ++k)
      emitKernel(module, *kernels[k], options.cpu);
    objects[i] = work / (name + ".o");
    writeFile(objects[i],
              cache.fetch([&](ContentHash &hash) { describeModule(module, options.cpu, hash); },
                          [&] {
                            return compileModule(
                                module, options.cpu,
                                options.listings.empty() ? Path() : options.listings / name);
                          }));
  });

  const std::vector<DataSymbol> data{textSymbol(graphJsonSymbol, options.graphJson),
                                     textSymbol(fatbinSymbol, options.fatbin),
                                     textSymbol(weightsFileSymbol, plan.weightsFile),
                                     textSymbol(weightsHashSymbol, options.weightsHash)};
  std::vector<DataSymbol> weights;
  for (const Device device : {Device::Host, Device::Cuda})
    weights.push_back(plan.weightsFile.empty()
                          ? weightsOn(device, plan)
                          : DataSymbol{weightsSymbols[std::to_underlying(device)]});
  objects.push_back(work / "data.o");
  writeDataObject(objects.back(), options.cpu.architecture, data, weights);
  linkLibrary(objects, filesOfRoutines(plan, work.path()), weights, options.cpu, options.entryPoint,
              work.path(), library);
}

} // namespace modelc::llvmgen
