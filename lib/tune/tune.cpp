#include "tune/tune.h"

namespace modelc {
namespace {

llvmgen::TargetCpu thisMachine() { return llvmgen::describeCpu("", "native"); }

/// The entries of the kernels that were measured. If the whole model has refuted the winners, or
/// was too noisy, the next tuning tries those candidates again.
TunedCpu recordOf(const SearchResult &result, int64_t threads) {
  const bool isRefuted = result.whole.size() > 0 && !result.isConfirmed;
  TunedCpu tuned{thisMachine().name};
  for (const Contest &contest : result.contests)
    if (contest.triedNow() > 0)
      tuned.kernels[contest.choice.key] = {
          contest.verdict, contest.choice.description, threads,
          static_cast<int64_t>(isRefuted ? contest.triedBefore : contest.triedSoFar())};
  return tuned;
}

} // namespace

void checkOptions(const TuneOptions &options) {
  if (options.compile.target == Target::Cuda)
    throw environmentError("--target=cuda cannot be tuned: that takes timing on a GPU, and modelc "
                           "tunes only the CPU's kernels")
        .withNote(
            "CUDA kernels are chosen by their cost model; --typical and --cuda-arch steer it");
  checkOptions(options.compile);
  const llvmgen::TargetCpu cpu = cpuFor(options.compile), machine = thisMachine();
  if (cpu.architecture != machine.architecture)
    throw environmentError("this machine cannot run code for {}, and so cannot time it", cpu.triple)
        .withNote("tune on a machine of that kind, and bring its file here for 'compile --tuning'");
  readForUpdate(options.file, cpu.name, machine.name);
}

SearchResult tune(Graph graph, const TuneOptions &options) {
  checkOptions(options);
  const std::string cpu = cpuFor(options.compile).name;

  SearchOptions searching{.seconds = options.seconds,
                          .start = options.start,
                          .onStage = options.compile.onStage,
                          .onWarning = options.compile.onWarning};
  for (const auto &[key, kernel] : readForUpdate(options.file, cpu, thisMachine().name).kernels) {
    searching.start[key] = kernel.schedule;
    if (kernel.threads == options.threads)
      searching.tried[key] = std::max<int64_t>(kernel.tried, 0);
  }
  searching.onProgress = [&](const SearchResult &result) {
    updateTuningFile(options.file, cpu, recordOf(result, options.threads));
  };

  CompileOptions quiet = options.compile;
  quiet.onStage = [](std::string_view) {};
  LibraryTestbed testbed(std::move(graph), std::move(quiet), options.threads, options.readInputs,
                         options.clock);
  SearchResult result = search(testbed, searching);
  searching.onProgress(result);
  return result;
}

} // namespace modelc
