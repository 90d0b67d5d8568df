#include "build_options.h"

#include "driver/library_kind.h"
#include "driver/shape_options.h"
#include "support/text.h"
#include "tune/levels.h"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <ranges>

namespace modelc {

void BuildOptions::addTo(CLI::App &command) {
  command.add_option("model", model, "The ONNX file")->required();
  targetOptions.addTo(command, options);
  bindings.addTo(command);
  pluginOptions.addTo(command);
  addRepeatable(command, "--place", pins, "PATTERN=BACKEND",
                "Pin nodes by a glob on their names, or op:Type");
  command.add_flag("--no-fallback", forbidsFallback, "Fail if work would fall back to the CPU");
  command.add_flag("--no-host-waits", options.forbidsHostWaits,
                   "Fail if the GPU would wait for the host in the middle of a run");
  addRepeatable(command, "--disable-pass", disabledPasses, "NAME",
                "Skip a pass; 'fuse' turns fusion off");
  command
      .add_option_function<std::string>(
          "--tuning", [this](const std::string &file) { tuningFile = file; },
          "Use the schedules that 'modelc tune' has measured")
      ->type_name("FILE");
  command
      .add_option("--weights", weights, "Where the weights go; by default embedded, up to 1.5 GiB")
      ->check(CLI::IsMember({"embedded", "external"}));
  command
      .add_option("--cache-dir", options.cacheFolder, "Keep compiled kernels here for later builds")
      ->type_name("DIR");
  command.add_flag("--werror", failsOnWarnings, "Fail on a warning");
  command.add_option("-j,--jobs", options.jobs, "Threads to compile with")
      ->check(CLI::Range(1, 4096));
}

void BuildOptions::settle(const CLI::App &command) {
  options.onWarning = [this](const Error &warning) {
    if (failsOnWarnings)
      throw warning.withNote("this is a warning, and --werror is given");
    spdlog::warn("{}", warning.what());
  };
  options.onNote = [](std::string_view note) {
    if (spdlog::should_log(spdlog::level::info))
      fmt::print(stderr, "note: {}\n", note);
  };
  targetOptions.settle(command, options);
  if (!weights.empty())
    options.weights = weights == "external" ? WeightsPlace::External : WeightsPlace::Embedded;
  if (options.library.empty())
    options.library = (Path(model).has_stem() ? Path(model).stem().string() : "model") +
                      std::string(usualExtension(cpuFor(options).architecture));
  options.disabledPasses = {disabledPasses.begin(), disabledPasses.end()};
  for (const std::string &text : pins) {
    const auto [pattern, backend] = splitAssignment("--place", text, "PATTERN=BACKEND");
    options.pins.push_back({pattern, backend});
  }
  options.fallback = forbidsFallback ? Fallback::Forbidden : Fallback::Allowed;
  options.plugins = pluginOptions.load(cpuFor(options));
}

std::map<size_t, Picks> BuildOptions::readPicks() const {
  if (!tuningFile)
    return {};
  TuningFile file = readTuningFile(*tuningFile);
  std::erase_if(file, [](const auto &entry) { return isGpu(entry.first); });
  const llvmgen::CpuLevels levels = cpuLevelsFor(options);
  const std::vector<std::optional<std::string>> matches = matchLevels(file, levels);
  std::map<size_t, Picks> picks;
  for (size_t level = 0; level < levels.size(); ++level) {
    const std::optional<std::string> &match = matches[level];
    if (!match)
      continue;
    picks[level] = picksOf(file.at(*match));
    if (*match != levels[level].levelName())
      options.onNote(fmt::format("{} was tuned for {}; its schedules are used for {}",
                                 tuningFile->string(), *match, levels[level].levelName()));
  }
  if (picks.empty() && !file.empty() && options.target == Target::Cpu)
    options.onWarning(usageError(
        "{} was tuned for another CPU ({}), so the cost model chooses the schedules for {}",
        tuningFile->string(), printable(fmt::to_string(fmt::join(std::views::keys(file), ", "))),
        fmt::join(levels | std::views::transform(&llvmgen::TargetCpu::levelName), ", ")));
  return picks;
}

Picks BuildOptions::readGpuPicks() const {
  if (!tuningFile)
    return {};
  const TuningFile file = readTuningFile(*tuningFile);
  const auto found = file.find(gpuToTuneFor(options));
  if (found == file.end()) {
    if (std::ranges::any_of(std::views::keys(file), isGpu))
      options.onWarning(usageError("{} has nothing for {}, the newest --cuda-arch, so the cost "
                                   "model chooses the GPU's schedules",
                                   tuningFile->string(), gpuToTuneFor(options)));
    return {};
  }
  if (found->second.measuredOn == simulatedGpu)
    options.onWarning(usageError("{} was tuned in the simulator, whose times are not a GPU's",
                                 tuningFile->string()));
  return picksOf(found->second);
}

Graph BuildOptions::importGraph() {
  sources = concat({model}, bindings.files(), options.plugins.files());
  if (tuningFile)
    sources.push_back(*tuningFile);
  ImportOptions importOptions = bindings.read(options.plugins);
  importOptions.onDataFile = [&](const Path &file) { sources.push_back(file); };
  Graph graph;
  options.log->timed("import", [&] { graph = importModel(model, importOptions); });
  return graph;
}

} // namespace modelc
