#include "driver/compile.h"
#include "driver/depfile.h"
#include "driver/dump.h"
#include "driver/shape_options.h"
#include "ir/expr/shape.h"
#include "model_options.h"
#include "progress.h"
#include "support/parallel.h"

#include <CLI/CLI.hpp>
#include <spdlog/spdlog.h>

#include <csignal>

namespace modelc {
namespace {

struct CompileCommand {
  std::string model;
  std::string weights;
  std::vector<std::string> pins, disabledPasses;
  bool forbidsFallback = false;
  bool failsOnWarnings = false;
  Path depfile;
  std::string dumpFormat;
  TargetOptions targetOptions;
  InputBindings bindings;
  PluginOptions pluginOptions;
  PassLogOptions logOptions;
  CompileOptions options{.jobs = availableCpus()};

  void addTo(CLI::App &command);
  void settleOptions(const CLI::App &command);
  void run();
};

void CompileCommand::addTo(CLI::App &command) {
  command.add_option("model", model, "The ONNX file")->required();
  targetOptions.addTo(command, options);
  command.add_option("-o,--output", options.library, "The library; by default ./<model's stem>.so")
      ->type_name("DIR/NAME.so");
  bindings.addTo(command);
  pluginOptions.addTo(command);
  addRepeatable(command, "--place", pins, "PATTERN=BACKEND",
                "Pin nodes by a glob on their names, or op:Type");
  command.add_flag("--no-fallback", forbidsFallback, "Fail if work would fall back to the CPU");
  command.add_flag("--no-host-waits", options.forbidsHostWaits,
                   "Fail if the GPU would wait for the host in the middle of a run");
  addRepeatable(command, "--disable-pass", disabledPasses, "NAME",
                "Skip a pass; 'fuse' turns fusion off");
  logOptions.addTo(command);
  command
      .add_option("--weights", weights, "Where the weights go; by default embedded, up to 1.5 GiB")
      ->check(CLI::IsMember({"embedded", "external"}));
  command
      .add_option("--cache-dir", options.cacheFolder, "Keep compiled kernels here for later builds")
      ->type_name("DIR");
  command.add_option("--depfile", depfile, "Write a Make rule that lists the files read")
      ->type_name("FILE");
  command.add_flag("--werror", failsOnWarnings, "Fail on a warning");
  addDumpFormat(command, dumpFormat);
  command.add_flag("--dry-run", options.dryRun, "Stop before generating code; write no file");
  command.add_option("--keep-temps", options.keepTemporaries, "Keep the LLVM IR, assembly and PTX")
      ->type_name("DIR");
  command.add_option("-j,--jobs", options.jobs, "Threads to compile with")
      ->check(CLI::Range(1, 4096));
}

void CompileCommand::settleOptions(const CLI::App &command) {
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
    options.library = (Path(model).has_stem() ? Path(model).stem().string() : "model") + ".so";
  options.disabledPasses = {disabledPasses.begin(), disabledPasses.end()};
  for (const std::string &text : pins) {
    const auto [pattern, backend] = splitAssignment("--place", text, "PATTERN=BACKEND");
    options.pins.push_back({pattern, backend});
  }
  options.fallback = forbidsFallback ? Fallback::Forbidden : Fallback::Allowed;
  options.plugins = pluginOptions.load(cpuFor(options));
  logOptions.configure(*options.log);
  checkOptions(options);
  checkDumpFormat(dumpFormat);
}

void CompileCommand::run() {
  std::vector<Path> sources = concat({model}, bindings.files(), options.plugins.files());
  std::string graphJson;
  // If nothing reads the log any longer, dying of that would leave temporary files.
  const auto onBrokenPipe = std::signal(SIGPIPE, SIG_IGN);
  {
    Progress progress;
    options.onStage = [&](std::string_view stage) { progress.enter(stage); };
    progress.enter("reading the model");
    ImportOptions importOptions = bindings.read(options.plugins);
    importOptions.onDataFile = [&](const Path &file) { sources.push_back(file); };
    Graph graph;
    options.log->timed("import", [&] { graph = importModel(model, importOptions); });
    if (!depfile.empty()) {
      checkDepfile(depfile, options.library, sources);
      options.depfile = {depfile, dependencyRule(options.library, sources)};
    }
    try {
      graphJson = compile(std::move(graph), options);
    } catch (const Error &error) {
      throw error.within(model);
    }
    progress.enter("done");
  }
  std::ignore = std::signal(SIGPIPE, onBrokenPipe);
  logOptions.report(*options.log);
  if (!dumpFormat.empty())
    fmt::print("{}", dumpGraph(graphJson, dumpFormat));
  if (!options.dryRun)
    spdlog::info("wrote {}", options.library.string());
}

} // namespace

void addCompileCommand(CLI::App &app, int & /*exitCode*/) {
  const auto state = std::make_shared<CompileCommand>();
  CLI::App &command = *app.add_subcommand("compile", "Compile an ONNX model to a shared library");
  state->addTo(command);
  command.callback([state, &command] {
    state->settleOptions(command);
    state->run();
  });
}

} // namespace modelc
