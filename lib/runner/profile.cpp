#include "runner/profile.h"

#include "runner/timing.h"
#include "support/parallel.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>
#include <set>

namespace modelc {
namespace {

using nlohmann::json;

/// Three runs let the median discard a cold or disturbed one, and 2,000 are enough for a steady
/// median.
constexpr int fewestRuns = 3;
constexpr int mostRuns = 2000;

struct Usage {
  int64_t calls = 0;
  double milliseconds = 0;
};

std::vector<Usage> observeRun(CompiledModel &model, const CompiledModel::Binding &binding,
                              size_t kernelCount) {
  std::vector<Usage> usage(kernelCount);
  const Stopwatch stopwatch;
  double previous = 0;
  model.run(binding, [&](const ModelcCall &call) {
    const double now = stopwatch.milliseconds();
    usage.at(call.index).calls += 1;
    usage.at(call.index).milliseconds += now - previous;
    previous = now;
  });
  return usage;
}

/// Marks the first kernel to run in each partition that waits for a copy. The caller's tensors are
/// on the host, so the first on the GPU always does.
void markCopies(std::vector<KernelProfile> &kernels, const json &graph) {
  std::set<json> waiting;
  for (const json &copy : graph.value("copies", json::array()))
    waiting.insert(copy["before_partition"]);
  bool hasUsedGpu = false;
  for (auto [kernel, entry] : std::views::zip(kernels, graph["kernels"])) {
    if (kernel.calls == 0)
      continue;
    const bool isFirstOnGpu = kernel.work.isOnGpu && !std::exchange(hasUsedGpu, true);
    kernel.includesCopy = waiting.erase(entry.value("partition", json())) > 0 || isFirstOnGpu;
  }
}

void addPeaks(Profile &profile, int64_t threads) {
  bool usesCpu = false, usesGpu = false;
  double mostBytes = profile.weightsBytes;
  for (const KernelProfile &kernel : profile.kernels) {
    (kernel.work.isOnGpu ? usesGpu : usesCpu) = true;
    mostBytes = std::max(mostBytes, kernel.work.bytes.value_or(0));
  }
  if (usesCpu)
    profile.cpuPeaks =
        measureCpuPeaks(threads > 0 ? static_cast<int>(threads) : availableCpus(), mostBytes);
  if (usesGpu)
    profile.gpuPeaks = lookUpGpuPeaks();
}

} // namespace

Profile profileKernels(CompiledModel &model, const CompiledModel::Binding &binding,
                       const DimensionValues &dimensions, double seconds) {
  const json graph = json::parse(model.graphJson());
  const json &entries = graph.at("kernels");
  std::vector<std::vector<double>> samples(entries.size());
  std::vector<Usage> usage;
  const Stopwatch total;
  for (int run = 0; run < fewestRuns || (run < mostRuns && total.milliseconds() < seconds * 1000);
       ++run) {
    usage = observeRun(model, binding, entries.size());
    for (size_t i = 0; i < entries.size(); ++i)
      samples[i].push_back(usage[i].milliseconds);
  }

  const std::optional<std::string> level = model.cpuLevel();
  const std::vector<KernelWork> work = workOfKernels(graph, dimensions, level);
  Profile profile{.weightsBytes = graph.value("/memory/weights_bytes"_json_pointer, 0.0)};
  for (size_t i = 0; i < entries.size(); ++i)
    profile.kernels.push_back({.name = functionAt(level, entries[i]).value_or(""),
                               .nodes = entries[i].at("nodes"),
                               .ops = entries[i].at("ops"),
                               .work = work[i],
                               .calls = usage[i].calls,
                               .milliseconds = summarize(samples[i]).medianMs});
  markCopies(profile.kernels, graph);
  // Those are for other CPU levels.
  std::erase_if(profile.kernels, [](const KernelProfile &kernel) { return kernel.name.empty(); });
  addPeaks(profile, model.threads());
  return profile;
}

} // namespace modelc
