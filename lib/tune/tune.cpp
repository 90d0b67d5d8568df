#include "tune/tune.h"

#include "tune/levels.h"

namespace modelc {
namespace {

std::string thisMachine(const TuneOptions &options) {
  if (options.compile.target == Target::Cuda)
    return options.simulates ? simulatedGpu : "gpu";
  return llvmgen::describeCpu("", "native").name;
}

std::string levelToTune(const CompileOptions &options) {
  if (options.target == Target::Cuda)
    return gpuToTuneFor(options);
  const llvmgen::CpuLevels levels = cpuLevelsFor(options);
  return levels[levelOfThisMachine(levels)].levelName();
}

/// What `compile` would take from the file for the level that is tuned.
TunedCpu earlierRecord(const TuneOptions &options) {
  TuningFile file = readForUpdate(options.file, levelToTune(options.compile), thisMachine(options));
  if (options.compile.target == Target::Cuda)
    return file[levelToTune(options.compile)];
  const llvmgen::CpuLevels levels = cpuLevelsFor(options.compile);
  const std::optional<std::string> match = matchLevels(file, levels)[levelOfThisMachine(levels)];
  return match ? file.at(*match) : TunedCpu();
}

/// The entries of the kernels that were measured, now or for the `start`. If the whole model has
/// refuted the winners, or was too noisy, the next tuning tries those candidates again.
TunedCpu recordOf(const SearchResult &result, const Picks &start, const TuneOptions &options) {
  const bool isRefuted = result.whole.size() > 0 && !result.isConfirmed;
  TunedCpu tuned{thisMachine(options)};
  for (const Contest &contest : result.contests)
    if (contest.triedNow() > 0 || start.contains(contest.choice.key))
      tuned.kernels[contest.choice.key] = {
          contest.verdict, contest.choice.description, options.threads,
          static_cast<int64_t>(isRefuted ? contest.triedBefore : contest.triedSoFar())};
  return tuned;
}

} // namespace

void checkOptions(const TuneOptions &options) {
  if (options.simulates && options.compile.target != Target::Cuda)
    throw usageError("--simulate needs --target=cuda");
  if (const llvmgen::TargetCpu cpu = cpuFor(options.compile); !hasOperatingSystem(cpu.architecture))
    throw usageError("cannot tune for {}, which has no system to run modelc on",
                     options.compile.triple)
        .withNote("compile it without --tuning");
  checkOptions(options.compile);
  if (!options.file.has_filename())
    throw usageError("the output '{}' must name a file", options.file.string());
  readForUpdate(options.file, levelToTune(options.compile), thisMachine(options));
  createDirectories(std::filesystem::absolute(options.file).parent_path());
}

SearchResult tune(Graph graph, const TuneOptions &options) {
  checkOptions(options);
  const std::string cpu = levelToTune(options.compile);

  SearchOptions searching{.seconds = options.seconds,
                          .start = options.start,
                          .onStage = options.compile.onStage,
                          .onWarning = options.compile.onWarning};
  for (const auto &[key, kernel] : earlierRecord(options).kernels) {
    searching.start[key] = kernel.schedule;
    if (kernel.threads == options.threads)
      searching.tried[key] = std::max<int64_t>(kernel.tried, 0);
  }
  searching.onProgress = [&](const SearchResult &result) {
    updateTuningFile(options.file, cpu, recordOf(result, searching.start, options));
  };

  CompileOptions quiet = options.compile;
  quiet.onStage = [](std::string_view) {};
  // Much of the code is the same from trial to trial, above all that of the other CPU levels.
  const TemporaryDirectory cache;
  quiet.cacheFolder = cache.path();
  LibraryTestbed testbed(std::move(graph), std::move(quiet), options.threads, options.readInputs,
                         options.clock, options.simulates);
  SearchResult result = search(testbed, searching);
  searching.onProgress(result);
  return result;
}

} // namespace modelc
