#include "random/batch.h"

#include "cuda/simulator/simulator.h"
#include "ir/expr/shape.h"
#include "models/foreign_library.h"
#include "models/levels.h"
#include "models/other_cpus.h"
#include "random/guarded_run.h"
#include "support/process.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace modelc::test {
namespace {

/// The levels of x86-64 that this machine can run, by the main features that each adds.
std::vector<std::string> runnableLevels() {
  const llvmgen::TargetCpu here = llvmgen::describeCpu("", "native");
  if (here.architecture != Architecture::X86_64)
    return {"baseline"};
  const std::vector<std::pair<std::string, std::vector<std::string>>> additions{
      {"x86-64", {}},
      {"x86-64-v2", {"sse4.2", "popcnt"}},
      {"x86-64-v3", {"avx2", "bmi2", "f16c", "fma"}},
      {"x86-64-v4", {"avx512bw", "avx512cd", "avx512dq", "avx512vl"}}};
  std::vector<std::string> levels;
  for (const auto &[level, features] : additions) {
    if (!std::ranges::all_of(features, [&](const std::string &name) { return here.has(name); }))
      break;
    levels.push_back(level);
  }
  return levels;
}

CompileOptions cudaIn(Precision precision) {
  return {.target = Target::Cuda, .nvcc = {.architectures = {"sm_80"}}, .precision = precision};
}

CompileOptions unfused(CompileOptions options) {
  options.disabledPasses.insert("fuse");
  return options;
}

/// With the weights laid out as for several levels.
CompileOptions shared(CompileOptions options) {
  options.cpu = "baseline,native";
  return options;
}

std::string mismatchesOf(const std::vector<Case> &cases, size_t run, const Tensors &outputs) {
  std::string lines;
  auto actual = outputs.begin();
  for (const Case &one : cases) {
    const Case::Run &wanted = one.runs.at(run);
    for (size_t i = 0; i < one.errors.size(); ++i)
      if (const auto mismatch = findMismatch(*actual++, wanted.expected[i], one.errors[i]))
        lines += fmt::format("{} at {}: {}\n", one.model.outputs[i], wanted.dimensions, *mismatch);
  }
  return lines;
}

/// Two runs must give the same bits. A difference means a race or a read of uninitialized memory.
std::string differencesOf(const ModelText &model, const Tensors &first, const Tensors &second) {
  std::string lines;
  for (size_t i = 0; i < first.size(); ++i)
    if (!std::ranges::equal(first[i].bytes(), second[i].bytes()))
      lines += fmt::format("{} has other bits when run again: {}\n", model.outputs[i],
                           findMismatch(second[i], first[i], 0).value_or("a sign or a NaN"));
  return lines;
}

Tensors inputsOf(const std::vector<Case> &cases, size_t run) {
  Tensors inputs;
  for (const Case &one : cases)
    inputs = concat(std::move(inputs), one.runs.at(run).inputs);
  return inputs;
}

/// As tightly as the runs allow, so that one of them needs all the memory that is set aside.
void boundDimensions(const std::vector<Case> &cases, ImportOptions &options) {
  std::map<std::string, int64_t> largest;
  for (const Case &one : cases)
    for (const Case::Run &run : one.runs)
      for (const auto &[name, extent] : run.dimensions)
        largest[name] = std::max(largest[name], extent);
  for (auto &[name, range] : options.dimensions)
    range.max = largest.at(name);
}

std::string checkForeign(const std::vector<Case> &cases, const Graph &graph,
                         const CompileOptions &options) {
  std::vector<Tensors> runs(Case::runCount);
  for (size_t run = 0; run < runs.size(); ++run)
    runs[run] = inputsOf(cases, run);
  std::string faults;
  for (size_t run = 0; const Tensors &outputs : runForeign(graph, options, runs))
    faults += mismatchesOf(cases, run++, outputs);
  return faults;
}

} // namespace

std::vector<RoundTarget> roundTargets() {
  using enum Precision;
  const std::vector<RoundTarget> gpu{{"cuda", cudaIn(Fp32)},
                                     {"cuda-mixed", cudaIn(Fp32), true},
                                     {"cuda-fp16", cudaIn(Fp16)},
                                     {"cuda-tf32", cudaIn(Tf32)},
                                     {"cuda-bf16", cudaIn(Bf16)}};
  std::vector<RoundTarget> cpu{{"native", {.cpu = "native"}},
                               {"unfused", unfused({})},
                               {"avx512-schedules", scheduledFor("znver4")},
                               {"neon-schedules", scheduledFor("neoverse-n1")},
                               {"avx512-bf16", scheduledFor("znver4", Bf16)},
                               {"neon-bf16", scheduledFor("neoverse-v1", Bf16)},
                               {"portable", {.cpu = "portable"}},
                               {"shared-avx512-schedules", shared(scheduledFor("znver4"))},
                               {"shared-bf16", shared({.precision = Bf16})},
                               {"scalar-schedules", scheduledFor("cortex-m4")},
                               {"wasm", forWasm()}};
  if (findProgram("qemu-system-arm") && findProgram("arm-none-eabi-gcc"))
    cpu.push_back({"cortex-m", forCortexM()});
  for (const std::string &level : runnableLevels())
    cpu.push_back({level, {.cpu = level}});
  return concat(cpu, gpu);
}

std::vector<Case> casesOf(const Batch &batch, const RoundTarget &target) {
  const CaseOptions options{.roundsProducts = target.options.precision != Precision::Fp32};
  std::vector<Case> cases;
  for (uint64_t seed = batch.first; seed < batch.first + batch.count; ++seed)
    cases.push_back(randomCase(seed, options));
  return cases;
}

CompileOptions withRandomPins(const Graph &graph, CompileOptions options, size_t oneIn) {
  CompileOptions planning = options;
  planning.library = "model.so";
  planning.dryRun = true;
  const nlohmann::json plan = nlohmann::json::parse(compile(graph, planning));
  for (const nlohmann::json &partition : plan["partitions"])
    for (const std::string node : partition["nodes"])
      if (std::hash<std::string>()(node) % oneIn == 0)
        options.pins.push_back({node, "cpu"});
  return options;
}

std::string checkCases(const std::vector<Case> &cases, const RoundTarget &target) {
  ModelText model;
  for (const Case &one : cases)
    model.append(one.model);
  if (cpuFor(target.options).architecture == Architecture::Thumb)
    boundDimensions(cases, model.options);
  const Graph graph = model.import();
  if (isForeign(target.options))
    return checkForeign(cases, graph, target.options);
  const TemporaryDirectory folder;
  CompileOptions options =
      target.isMixed ? withRandomPins(graph, target.options, 3) : target.options;
  options.library = folder / "model.so";
  compile(graph, options);

  std::optional<cuda::Simulator> simulator;
  const CompiledLibrary library(options.library);
  if (library.usesGpu())
    simulator.emplace(folder / "model.cu");

  const std::vector<std::string> levels = levelsToRun(library);
  for (size_t run = 0; run < Case::runCount; ++run) {
    const Tensors inputs = inputsOf(cases, run);
    for (const std::string &level : levels) {
      const auto runWith = [&](Flush flush, int64_t threads, cuda::ThreadOrder order) {
        if (simulator)
          simulator->setOrder(order);
        return runGuarded(library, inputs, flush, threads, level.c_str());
      };
      // With one thread, the scratch memory that a kernel uses is at the workspace's end.
      const Tensors first = runWith(Flush::WithEnd, 1, cuda::ThreadOrder::Forward);
      const Tensors second = runWith(Flush::WithStart, 3, cuda::ThreadOrder::Reverse);
      std::string faults = mismatchesOf(cases, run, first) + differencesOf(model, first, second);
      if (!faults.empty())
        return levels.size() == 1 ? faults : fmt::format("on {}:\n{}", level, faults);
    }
  }
  return "";
}

} // namespace modelc::test
