#include "driver/backends.h"

#include "cpu/backend.h"
#include "cuda/backend.h"
#include "cuda/gpu_limits.h"
#include "driver/kernel_passes.h"

#include <algorithm>

namespace modelc {
namespace {

cpu::Levels levelsToScheduleFor(const CompileOptions &options) {
  const llvmgen::CpuLevels cpus = cpuLevelsFor(options);
  cpu::Levels levels;
  for (const llvmgen::TargetCpu &cpu : cpus) {
    cpu::Level level{llvmgen::machineOf(cpu)};
    level.machine.vectors = options.vectors.value_or(level.machine.vectors);
    level.machine.dots = options.dots.value_or(level.machine.dots);
    level.machine.sharesWeights = cpus.size() > 1;
    const auto own = options.tuningOfLevel.find(levels.size());
    if (own != options.tuningOfLevel.end())
      level.tuning = own->second;
    else if (options.target == Target::Cpu)
      level.tuning = options.tuning;
    for (size_t lower = 0; lower < levels.size(); ++lower)
      if (llvmgen::extends(cpu, cpus[lower]))
        level.bases |= LevelSet::of(lower);
    levels.push_back(std::move(level));
  }
  return levels;
}

std::unique_ptr<Backend> backendNamed(const std::string &name, const CompileOptions &options) {
  const auto pipeline = [&options](const Region &region, const PassTarget &target) {
    FusedProgram program = programOf(region);
    runPasses(program, kernelPassesFor(target, options.disabledPasses), *options.log);
    return program;
  };
  if (name == "cpu")
    return cpu::makeBackend(passTargetFor(Target::Cpu, options), levelsToScheduleFor(options),
                            pipeline);
  if (name == "cuda")
    return cuda::makeBackend(passTargetFor(Target::Cuda, options), pipeline, options.tuning);
  if (name == "cublas")
    return cuda::makeCublasBackend(passTargetFor(Target::Cuda, options),
                                   backendNamed("cuda", options));
  std::unique_ptr<Backend> plugin = options.plugins.backend(name);
  invariant(plugin != nullptr, "a back end is neither built in nor a plug-in's");
  return plugin;
}

} // namespace

PassTarget passTargetFor(Target target, const CompileOptions &options) {
  if (target == Target::Cpu)
    // What falls back from the GPU keeps its precision.
    return cpu::passTargetFor(levelsToScheduleFor(options),
                              options.target == Target::Cpu
                                  ? PrecisionOptions{options.precision, options.keptInFp32}
                                  : PrecisionOptions{});
  const std::vector<int> architectures = cuda::architecturesFor(options.nvcc, options.precision);
  return cuda::passTargetFor(cuda::describeGpu(architectures.front(), architectures.back()),
                             {options.precision, options.keptInFp32});
}

Backends backendsFor(const CompileOptions &options) {
  Backends backends;
  const bool hasGpu = options.target == Target::Cuda;
  for (const std::string &name :
       concat(options.plugins.backendNames(), {hasGpu ? "cuda" : "cpu", "cpu"})) {
    if (std::ranges::contains(backends, name, &Backend::name))
      continue;
    if (backends.emplace_back(backendNamed(name, options))->device() == Device::Cuda && !hasGpu)
      throw usageError("the back end '{}' needs --target=cuda", name);
    if (name == "cpu")
      break;
  }
  return backends;
}

} // namespace modelc
