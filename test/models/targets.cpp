#include "models/targets.h"

#include "interpreter/interpreter.h"
#include "models/foreign_library.h"
#include "models/levels.h"
#include "models/other_cpus.h"
#include "runner/compiled_model.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <ranges>

namespace modelc::test {
namespace {

Path buildLibrary(const Model &model, CompileOptions options, const Path &folder) {
  options.library = folder / "model.so";
  compile(model.graph, options);
  return options.library;
}

std::string mismatchesOf(const Model &model, const Tensors &actual, const Tensors &expected,
                         const Tolerance &tolerance, std::string_view where) {
  std::string lines;
  for (size_t i = 0; i < expected.size(); ++i)
    if (const Comparison result = compare(actual.at(i), expected[i], tolerance); !result.matches)
      lines += fmt::format("{} {}: {}\n", model.graph.outputs[i].name(), where, result.summary);
  return lines;
}

} // namespace

TestTarget TestTarget::without(std::string pass) const {
  TestTarget result{fmt::format("{} --disable-pass {}", name, pass), options};
  result.options.disabledPasses.insert(std::move(pass));
  return result;
}

TestTarget TestTarget::placing(std::string pattern, std::string backend) const {
  TestTarget result{fmt::format("{} --place {}={}", name, pattern, backend), options};
  result.options.pins.push_back({std::move(pattern), std::move(backend)});
  return result;
}

TestTarget TestTarget::in(Precision precision) const {
  TestTarget result{fmt::format("{} --precision={}", name, toString(precision)), options};
  result.options.precision = precision;
  return result;
}

TestTarget nativeCpu() { return {"cpu", {}}; }

TestTarget avx2Cpu() { return {"x86-64-v3", {.triple = "x86_64-linux-gnu", .cpu = "x86-64-v3"}}; }

TestTarget simulatedCuda() {
  return {"cuda", {.target = Target::Cuda, .nvcc = {.architectures = {"sm_80"}}}};
}

Targets cpuTargets() {
  return {{"sse", scheduledFor("x86-64-v2")},
          {"avx2", scheduledFor("x86-64-v3")},
          {"avx512", scheduledFor("znver4")},
          {"neon", scheduledFor("neoverse-n1")}};
}

Targets loadableTargets() {
  return concat(cpuTargets(), {{"scalar", scheduledFor("cortex-m4")}, simulatedCuda()});
}

Targets allTargets() { return concat(loadableTargets(), {{"wasm", forWasm()}}); }

Targets portableTargets() {
  return {
      {"portable", {.cpu = "portable"}},
      {"avx512 with shared weights", {.cpu = "baseline,native", .vectors = VectorUnit::avx512()}}};
}

nlohmann::json planOf(const Model &model, const TestTarget &target) {
  CompileOptions options = target.options;
  options.library = "model.so";
  options.dryRun = true;
  return nlohmann::json::parse(compile(model.graph, options));
}

Kinds kernelKinds(const Model &model, const TestTarget &target) {
  const nlohmann::json plan = planOf(model, target);
  Kinds kinds;
  for (const nlohmann::json &kernel : plan["kernels"]) {
    const std::string name = kernel["name"];
    if (!name.starts_with("map") && !name.starts_with("transpose") && !name.starts_with("decoding"))
      kinds.push_back(name.substr(0, name.rfind('_')));
  }
  return kinds;
}

std::string printedAfter(const Model &model, const std::string &name, const TestTarget &target) {
  std::string text;
  TestTarget printing = target;
  printing.options.log = std::make_shared<PassLog>();
  printing.options.log->printAfter = {name};
  printing.options.log->print = [&](std::string_view part) {
    text += part.substr(part.find('\n') + 1);
  };
  planOf(model, printing);
  return text;
}

KernelOps kernelOps(const Model &model, const TestTarget &target) {
  const nlohmann::json plan = planOf(model, target);
  KernelOps ops;
  for (const nlohmann::json &kernel : plan["kernels"])
    ops.push_back(kernel["ops"]);
  return ops;
}

Executable::Executable(const Model &model, const TestTarget &target,
                       const cuda::SimulatorOptions &gpu)
    : loaded(buildLibrary(model, target.options, folder.path())) {
  if (loaded.usesGpu())
    simulator = std::make_unique<cuda::Simulator>(folder / "model.cu", gpu);
}

Tensors Executable::run(const Tensors &inputs, int threads,
                        const std::optional<std::string> &cpuLevel) const {
  const auto runOnce = [&] {
    return CompiledModel(loaded,
                         {.threads = threads, .simulated = !!simulator, .cpuLevel = cpuLevel})
        .run(inputs);
  };
  if (!simulator)
    return runOnce();
  simulator->setOrder(cuda::ThreadOrder::Forward);
  Tensors outputs = runOnce();
  simulator->setOrder(cuda::ThreadOrder::Reverse);
  CHECK(haveSameBits(outputs, runOnce()));
  return outputs;
}

bool haveSameBits(const Tensors &a, const Tensors &b) {
  return std::ranges::equal(a, b, std::ranges::equal, &Tensor::bytes, &Tensor::bytes);
}

void checkOnInputs(const Model &model, const Targets &targets, const std::vector<Tensors> &runs,
                   const Tolerance &tolerance) {
  INFO(model.text);
  std::vector<Tensors> references;
  references.reserve(runs.size());
  for (const Tensors &inputs : runs)
    references.push_back(interpret(model.graph, inputs));

  for (const TestTarget &target : targets) {
    INFO("on " << target.name);
    std::string mismatches;
    if (isForeign(target.options)) {
      for (size_t run = 0; const Tensors &actual : runForeign(model.graph, target.options, runs)) {
        mismatches +=
            mismatchesOf(model, actual, references[run], tolerance, fmt::format("in run {}", run));
        ++run;
      }
    } else {
      const Executable executable(model, target);
      for (const std::string &level : levelsToRun(executable.library()))
        for (const auto &[inputs, expected] : std::views::zip(runs, references))
          mismatches +=
              mismatchesOf(model, executable.run(inputs, 2, level), expected, tolerance,
                           fmt::format("on {} at {}", level,
                                       dimensionsOf(executable.library().inputs(), inputs)));
    }
    INFO(mismatches);
    CHECK(mismatches.empty());
  }
}

void checkAgainstInterpreter(const Model &model, const Targets &targets,
                             const std::vector<DimensionValues> &sizes,
                             const Tolerance &tolerance) {
  std::vector<Tensors> runs;
  runs.reserve(sizes.size());
  for (const DimensionValues &dimensions : sizes)
    runs.push_back(seededInputs(model, dimensions));
  checkOnInputs(model, targets, runs, tolerance);
}

} // namespace modelc::test
