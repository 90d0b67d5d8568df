#include "llvm/link/library.h"

#include "llvm/emit/emit.h"
#include "llvm/link/shared_library.h"
#include "llvm/link/wasm_module.h"
#include "llvm/link/weights.h"
#include "llvm/llvm_target.h"
#include "support/parallel.h"

#include <llvm/IR/Module.h>

#include <ranges>
#include <set>

namespace modelc::llvmgen {
namespace {

/// Modules compile in parallel. Their size does not depend on the number of jobs, so nor does the
/// library.
constexpr size_t kernelsPerModule = 6;

/// What becomes one object file.
struct Module {
  std::string name;
  const TargetCpu *cpu;
  std::function<void(llvm::Module &)> emit;
};

/// These take the longest, so they should start first.
std::vector<Module> planModules(const Plan &plan, const CpuLevels &levels,
                                const TargetCpu &common) {
  std::vector<Module> modules{{"plan", &common, [&](llvm::Module &module) {
                                 emitRun(module, plan, 0, common);
                                 emitProgram(module, plan, levels);
                               }}};
  for (size_t level = 1; level < levels.size(); ++level)
    if (firstLevelLike(level, plan.steps) == level)
      modules.push_back({fmt::format("plan_{}", level), &common, [&, level](llvm::Module &module) {
                           emitRun(module, plan, level, common);
                         }});
  return modules;
}

std::vector<Module> kernelModules(const Plan &plan, const CpuLevels &levels) {
  std::vector<Module> modules;
  for (size_t level = 0; level < levels.size(); ++level) {
    const TargetCpu &cpu = levels[level];
    const std::vector<const Kernel *> kernels =
        kernelsOn(Device::Host, plan.steps, LevelSet::of(level));
    for (size_t first = 0; first < kernels.size(); first += kernelsPerModule) {
      const auto own = std::span(kernels).subspan(first) | std::views::take(kernelsPerModule);
      modules.push_back({fmt::format("kernels_{}", modules.size()), &cpu,
                         [&cpu, own = std::vector(own.begin(), own.end())](llvm::Module &module) {
                           for (const Kernel *kernel : own)
                             emitKernel(module, *kernel, cpu);
                         }});
    }
  }
  return modules;
}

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

Footprint buildLibrary(const Plan &plan, const LibraryOptions &options, CodeCache &cache,
                       const Path &library) {
  const TemporaryDirectory work(library.parent_path());
  const TargetCpu common = commonCpu(options.levels);
  const std::vector<Module> modules =
      concat(planModules(plan, options.levels, common), kernelModules(plan, options.levels));

  std::vector<Path> objects(modules.size());
  parallelFor(modules.size(), options.jobs, [&](size_t i) {
    const auto &[name, cpu, emit] = modules[i];
    llvm::LLVMContext context;
    llvm::Module module(name, context);
    setTarget(module, *cpu);
    emit(module);
    const Path listing = options.listings.empty() ? Path() : options.listings / name;
    objects[i] = work / (name + ".o");
    writeFile(objects[i],
              cache.fetch([&](ContentHash &hash) { describeModule(module, *cpu, hash); },
                          [&] { return compileModule(module, *cpu, listing); }));
  });

  writeFile(objects.emplace_back(work / "runtime.o"), runtimeObject(common.architecture));

  LinkInputs inputs{.architecture = common.architecture,
                    .objects = objects,
                    .foreign = filesOfRoutines(plan, work.path()),
                    .entryPoint = options.entryPoint,
                    .workFolder = work.path()};
  if (hasOperatingSystem(common.architecture))
    inputs.data = {textSymbol(graphJsonSymbol, options.graphJson),
                   textSymbol(fatbinSymbol, options.fatbin),
                   textSymbol(weightsFileSymbol, plan.weightsFile),
                   textSymbol(weightsHashSymbol, options.weightsHash)};
  for (const Device device : {Device::Host, Device::Cuda}) {
    DataSymbol &weights = inputs.weights.emplace_back(weightsOn(device, plan));
    // A module's loader copies a weights file into the room that is left for it.
    if (!plan.weightsFile.empty())
      weights = {weights.name, options.kind == LibraryKind::Wasm ? weights.size : 0};
  }
  if (options.kind == LibraryKind::Static)
    return linkStaticLibrary(inputs, library);
  if (options.kind == LibraryKind::Wasm)
    linkWasmModule(inputs, options.stamp, library);
  else
    linkSharedLibrary(inputs, library);
  return {};
}

} // namespace modelc::llvmgen
