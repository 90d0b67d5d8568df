#include "driver/compile.h"

#include "cuda/codegen/printer.h"
#include "cuda/gpu_limits.h"
#include "cuda/toolchain/device_code.h"
#include "driver/backends.h"
#include "driver/depfile.h"
#include "driver/header.h"
#include "driver/library_kind.h"
#include "driver/notes.h"
#include "driver/optimize.h"
#include "driver/output_files.h"
#include "driver/wasm_loader.h"
#include "llvm/link/library.h"
#include "llvm/link/weights.h"
#include "partition/assemble.h"
#include "plan/memory.h"
#include "plan/printer.h"
#include "plan/report/graph_json.h"
#include "plan/verifier.h"
#include "support/text.h"

#include <algorithm>

namespace modelc {
namespace {

/// Enough of the hash to tell apart the weights files in one folder.
constexpr size_t hashDigitsInName = 16;

bool hasMatch(const std::string &pattern, const Node &node) {
  const std::vector<Node> *body = bodyOf(node);
  return matchesAny(pattern, node.origins) ||
         (body && std::ranges::any_of(*body, std::bind_front(hasMatch, pattern)));
}

void checkKeptNodes(const Graph &graph, const CompileOptions &options) {
  for (const std::string &pattern : options.keptInFp32)
    if (std::ranges::none_of(graph.nodes, std::bind_front(hasMatch, pattern)))
      throw usageError("--keep-fp32 {} matches no node", pattern)
          .withNote("'modelc opt' prints those that remain after the passes; an operator such as "
                    "Attention counts as one node");
}

/// The CPU's work in a CUDA build costs copies and waits. Only what the user placed there is meant.
void warnOfFallback(const std::vector<AssignedRegion> &regions, const CompileOptions &options) {
  if (options.target != Target::Cuda ||
      std::ranges::contains(options.plugins.backendNames(), "cpu"))
    return;
  std::vector<const Node *> fallen;
  for (const AssignedRegion &assigned : regions)
    for (const Node &node : assigned.region.nodes)
      if (assigned.backend->name() == "cpu" &&
          std::ranges::none_of(
              options.pins, [&](const Pin &pin) { return matchesAny(pin.pattern, node.origins); }))
        fallen.push_back(&node);
  if (!fallen.empty())
    options.onWarning(modelError("{} back to the CPU, first '{}' ({}); --dump-graph says why",
                                 counted(fallen.size(), "node falls", "nodes fall"),
                                 printable(mainOrigin(*fallen[0]).name),
                                 mainOrigin(*fallen[0]).opType));
}

/// With all the work on the GPU, there is nothing for levels to differ in.
llvmgen::CpuLevels levelsOf(const Plan &plan, const CompileOptions &options) {
  return options.target == Target::Cuda && !plan.uses(Device::Host)
             ? llvmgen::CpuLevels{cpuFor(options)}
             : cpuLevelsFor(options);
}

Plan makePlan(Graph graph, const CompileOptions &options) {
  PassLog &log = *options.log;
  options.onStage("optimizing the graph");
  verify(graph);
  Passes passes = standardPasses(options.plugins.passes());
  for (Pass &pass : passes)
    if (options.disabledPasses.contains(pass.name))
      pass.run = nullptr;
  runPasses(graph, passes, log);
  checkKeptNodes(graph, options);

  // Partitioning comes before fusion, so that back ends see whole ONNX operators.
  const Backends backends = backendsFor(options);
  std::vector<AssignedRegion> regions;
  log.timed("partition",
            [&] { regions = partition(graph, backends, options.pins, options.fallback); });
  warnOfFallback(regions, options);

  options.onStage("scheduling kernels and packing weights");
  Plan plan;
  // Each back end runs the kernel passes on its regions, and then schedules them.
  log.timed(scheduleStage, [&] { plan = assemblePlan(graph, std::move(regions)); });
  log.after(scheduleStage, [&] { return toString(plan.steps); });
  plan.target = options.target == Target::Cuda ? "cuda" : "cpu";
  plan.precision = toString(options.precision);
  plan.hasDependentLaunch = options.hasDependentLaunch;
  for (const llvmgen::TargetCpu &level : levelsOf(plan, options))
    plan.cpuLevels.push_back(level.levelName());
  log.timed("plan memory", [&] {
    planMemory(plan);
    verify(plan);
  });
  log.after(planStage, [&] { return toString(plan); });
  return plan;
}

} // namespace

llvmgen::CpuLevels cpuLevelsFor(const CompileOptions &options) {
  // A library for a GPU, or for another architecture, will hardly run where it was built.
  const std::string fallback = options.target == Target::Cuda ? "portable"
                               : options.triple.empty()       ? "native"
                                                              : "baseline";
  return llvmgen::describeLevels(options.triple, options.cpu.empty() ? fallback : options.cpu);
}

llvmgen::TargetCpu cpuFor(const CompileOptions &options) {
  return llvmgen::commonCpu(cpuLevelsFor(options));
}

void checkOptions(const CompileOptions &options) {
  checkPassNames(options);
  libraryKindOf(options);
  if (options.target != Target::Cuda && options.precision != Precision::Fp32 &&
      options.precision != Precision::Bf16)
    throw usageError("--precision={} needs --target=cuda", toString(options.precision))
        .withNote("the CPU has fp32 and bf16");
  const std::vector<int> architectures = cuda::architecturesFor(options.nvcc, options.precision);
  if (options.hasDependentLaunch &&
      (options.target != Target::Cuda || architectures.back() < cuda::firstWithDependentLaunch))
    throw usageError("--dependent-launch needs --target=cuda, with sm_{} or later in --cuda-arch",
                     cuda::firstWithDependentLaunch);
  backendsFor(options);
}

std::string compile(Graph graph, const CompileOptions &options) {
  checkOptions(options);
  graph.name = options.library.stem().string();
  const llvmgen::LibraryKind kind = libraryKindOf(options);
  const Architecture architecture = cpuFor(options).architecture;
  checkFit(graph, architecture);

  // The graph is given up, so that only the weights that the plan needs stay in memory.
  Plan plan = makePlan(std::move(graph), options);
  checkFit(plan, options);
  reportOnPlan(plan, options);
  options.onPlan(plan);
  std::string weightsHash;
  if (hasExternalWeights(plan, options)) {
    weightsHash = llvmgen::hashOfWeights(plan);
    plan.weightsFile =
        fmt::format("{}.{}.weights", plan.name, weightsHash.substr(0, hashDigitsInName));
  }
  plan.provenance = options.provenance();
  if (options.dryRun)
    return toGraphJson(plan);

  if (!options.keepTemporaries.empty())
    createDirectories(options.keepTemporaries);
  // Listings only come from compiling.
  llvmgen::CodeCache cache(options.keepTemporaries.empty() ? options.cacheFolder : Path());
  cuda::GpuKernels gpu;
  if (plan.uses(Device::Cuda)) {
    options.onStage("compiling GPU kernels");
    const cuda::GpuBuild build{cuda::findNvcc(options.nvcc),
                               cuda::architecturesFor(options.nvcc, options.precision),
                               options.jobs, options.keepTemporaries, options.hasDependentLaunch};
    options.log->timed("nvcc", [&] { gpu = cuda::compileGpuKernels(plan.steps, build, cache); });
    plan.resources = cuda::detailsOf(gpu.resources);
  }

  options.onStage("compiling and linking host code");
  std::string graphJson = toGraphJson(plan);
  OutputFiles files(options.library);
  if (!plan.weightsFile.empty())
    llvmgen::writeWeightsFile(files.add(plan.weightsFile.substr(plan.name.size())), plan,
                              weightsHash);
  if (gpu.source.empty())
    files.retire(".cu", std::string(cuda::sourceSignature));
  else
    writeFile(files.add(".cu"), gpu.source);
  writeFile(files.add(".graph.json"), graphJson);
  WasmLoader loader;
  if (kind == llvmgen::LibraryKind::Wasm) {
    loader = generateWasmLoader(plan, weightsHash);
    writeFile(files.add(".mjs"), loader.script);
    writeFile(files.add(".d.mts"), loader.types);
  } else {
    writeFile(files.add(".h"),
              generateHeader(plan, options.library.extension().string(), architecture));
  }
  // The library goes last: whoever sees a new one can rely on the files beside it.
  const llvmgen::LibraryOptions libraryOptions{kind,
                                               levelsOf(plan, options),
                                               graphJson,
                                               gpu.fatbin,
                                               entryPointOf(plan),
                                               options.keepTemporaries,
                                               options.jobs,
                                               weightsHash,
                                               loader.stamp};
  options.log->timed("LLVM and linking", [&] {
    const Path library = files.add(options.library.extension().string());
    const llvmgen::Footprint footprint =
        llvmgen::buildLibrary(plan, libraryOptions, cache, library);
    if (kind == llvmgen::LibraryKind::Static)
      reportOnStaticLibrary(plan, footprint, options);
  });
  if (cache.failure())
    options.onWarning(*cache.failure());
  if (!options.cacheFolder.empty())
    options.onStage(fmt::format("cache: {}, {}", counted(cache.hits(), "hit", "hits"),
                                counted(cache.misses(), "miss", "misses")));
  if (options.depfile)
    writeDepfile(options.depfile->first, options.depfile->second);
  files.publish();
  return graphJson;
}

} // namespace modelc
