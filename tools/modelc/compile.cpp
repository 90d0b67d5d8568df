#include "build_options.h"
#include "driver/depfile.h"
#include "driver/dump.h"
#include "progress.h"
#include "provenance.h"
#include "tune/levels.h"
#include "tune/report.h"

#include <CLI/CLI.hpp>
#include <spdlog/spdlog.h>

#include <csignal>

namespace modelc {
namespace {

struct CompileCommand {
  BuildOptions build;
  CompileOptions &options = build.options;
  Path depfile;
  std::string dumpFormat;
  PassLogOptions logOptions;
  /// With --tuning, those of each CPU level, by its name.
  std::map<std::string, Decisions> decisions;

  void addTo(CLI::App &command);
  void settleOptions(const CLI::App &command);
  void followTuningFile();
  void run(const CLI::App &command);
};

void CompileCommand::addTo(CLI::App &command) {
  command
      .add_option("-o,--output", options.library,
                  "The library; by default ./<model's stem>.so, or as the triple needs")
      ->type_name("DIR/NAME.so|.a|.wasm");
  build.addTo(command);
  logOptions.addTo(command);
  command.add_option("--depfile", depfile, "Write a Make rule that lists the files read")
      ->type_name("FILE");
  addDumpFormat(command, dumpFormat);
  command.add_flag("--dry-run", options.dryRun, "Stop before generating code; write no file");
  command.add_option("--keep-temps", options.keepTemporaries, "Keep the LLVM IR, assembly and PTX")
      ->type_name("DIR");
}

void CompileCommand::settleOptions(const CLI::App &command) {
  build.settle(command);
  logOptions.configure(*options.log);
  checkOptions(options);
  checkDumpFormat(dumpFormat);
  if (build.tuningFile)
    followTuningFile();
}

void CompileCommand::followTuningFile() {
  std::map<size_t, Picks> picks = build.readPicks();
  const llvmgen::CpuLevels levels = cpuLevelsFor(options);
  for (size_t level = 0; level < levels.size(); ++level)
    options.tuningOfLevel[level] = following(picks[level], decisions[levels[level].levelName()]);
  if (options.target == Target::Cuda)
    options.tuning = following(build.readGpuPicks(), decisions[gpuToTuneFor(options)]);
}

void CompileCommand::run(const CLI::App &command) {
  std::string graphJson;
  // If nothing reads the log any longer, dying of that would leave temporary files.
  const auto onBrokenPipe = std::signal(SIGPIPE, SIG_IGN);
  {
    Progress progress;
    options.onStage = [&](std::string_view stage) { progress.enter(stage); };
    progress.enter("reading the model");
    ProvenanceRecorder recorder(command, build.model);
    options.provenance = [&] { return recorder.finish(); };
    Graph graph = build.importGraph();
    if (!depfile.empty()) {
      checkDepfile(depfile, options.library, build.sources);
      options.depfile = {depfile, dependencyRule(options.library, build.sources)};
    }
    try {
      graphJson = compile(std::move(graph), options);
    } catch (const Error &error) {
      throw error.within(build.model);
    }
    progress.enter("done");
  }
  std::ignore = std::signal(SIGPIPE, onBrokenPipe);
  for (const auto &[level, own] : decisions)
    spdlog::debug("schedules for {}: {}", level, summaryOf(own));
  logOptions.report(*options.log);
  if (!dumpFormat.empty())
    fmt::print("{}", dumpGraph(graphJson, dumpFormat));
  if (!options.dryRun)
    spdlog::info("wrote {}", options.library.string());
}

} // namespace

void addCompileCommand(CLI::App &app, int & /*exitCode*/) {
  const auto state = std::make_shared<CompileCommand>();
  CLI::App &command = *app.add_subcommand("compile", "Compile an ONNX model to a library");
  state->addTo(command);
  command.callback([state, &command] {
    state->settleOptions(command);
    state->run(command);
  });
}

} // namespace modelc
