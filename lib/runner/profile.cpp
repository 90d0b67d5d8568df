#include "runner/profile.h"

#include "runner/formula.h"
#include "runner/timing.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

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

/// `perCall` is a number or a formula.
std::optional<double> billionsPerSecond(const json &perCall, const KernelProfile &kernel,
                                        const DimensionValues &dimensions) {
  const std::optional<double> amount = perCall.is_string()
                                           ? evaluateFormula(perCall.get<std::string>(), dimensions)
                                           : perCall.get<double>();
  if (!amount || kernel.milliseconds == 0)
    return std::nullopt;
  return *amount * static_cast<double>(kernel.calls) / kernel.milliseconds / 1e6;
}

/// The function of the last variant that runs at a CPU level. Nothing if none does.
std::optional<std::string> functionAt(const std::optional<std::string> &level, const json &entry) {
  if (!entry.contains("/variants/0/cpu_levels"_json_pointer))
    return entry.at("name");
  for (const json &variant : entry["variants"] | std::views::reverse)
    if (std::ranges::contains(variant["cpu_levels"], json(level.value_or(""))))
      return variant["function"];
  return std::nullopt;
}

} // namespace

std::vector<KernelProfile> profileKernels(CompiledModel &model,
                                          const CompiledModel::Binding &binding,
                                          const DimensionValues &given, double seconds) {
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

  const DimensionValues dimensions = withFormulas(given, graph);
  const std::optional<std::string> level = model.cpuLevel();
  std::vector<KernelProfile> kernels;
  for (size_t i = 0; i < entries.size(); ++i) {
    const json &entry = entries[i];
    const std::optional<std::string> function = functionAt(level, entry);
    if (!function)
      continue;
    KernelProfile kernel = {.name = *function,
                            .nodes = entry.at("nodes"),
                            .ops = entry.at("ops"),
                            .calls = usage[i].calls,
                            .milliseconds = summarize(samples[i]).medianMs};
    kernel.gigaflopsPerSecond = billionsPerSecond(entry.at("flops"), kernel, dimensions);
    kernel.gigabytesPerSecond = billionsPerSecond(entry.at("bytes"), kernel, dimensions);
    kernels.push_back(std::move(kernel));
  }
  return kernels;
}

} // namespace modelc
