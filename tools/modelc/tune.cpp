#include "tune/tune.h"
#include "build_options.h"
#include "progress.h"
#include "run_options.h"
#include "tune/levels.h"
#include "tune/report.h"

#include <CLI/CLI.hpp>
#include <spdlog/spdlog.h>

#include <unistd.h>

#include <cmath>
#include <csignal>

namespace modelc {
namespace {

/// In a log, where no line can be redrawn, progress is reported this often.
constexpr double secondsBetweenReports = 10;

struct TuneCommand {
  BuildOptions build;
  InputOptions inputs;
  TuneOptions options;
  bool listsCandidates = false;

  void addTo(CLI::App &command);
  void settleOptions(const CLI::App &command);
  SearchResult search();
  void report(const SearchResult &result) const;
};

void TuneCommand::addTo(CLI::App &command) {
  command.add_option("-o,--output", options.file, "The tuning file to write, or to add to")
      ->type_name("FILE")
      ->required();
  command.add_option("--seconds", options.seconds, "How long to take at most")
      ->capture_default_str();
  command
      .add_option("--threads", options.threads,
                  "The threads that the model will run on (default: all that the process may use)")
      ->check(CLI::Range(0, 8192));
  inputs.addTo(command);
  command.add_flag("--candidates", listsCandidates,
                   "Print each candidate's predicted cost and measured time");
  command.add_flag("--simulate", options.simulates,
                   "Rehearse --target=cuda in the simulator, whose times are not a GPU's");
  build.addTo(command);
}

void TuneCommand::settleOptions(const CLI::App &command) {
  requireNonNegative("--seconds", options.seconds);
  build.settle(command);
  options.compile = build.options;
  checkOptions(options);
  options.start = options.compile.target == Target::Cuda
                      ? build.readGpuPicks()
                      : build.readPicks()[levelOfThisMachine(cpuLevelsFor(options.compile))];
  if (inputs.areGiven())
    options.readInputs = [this](std::span<const std::string> names) { return inputs.read(names); };
}

SearchResult TuneCommand::search() {
  Progress progress;
  double lastReport = 0;
  const bool isLogged = !isatty(STDERR_FILENO) && !spdlog::should_log(spdlog::level::debug);
  options.compile.onStage = [&](std::string_view stage) {
    progress.enter(stage);
    const double now = options.clock.milliseconds() / 1000;
    if (isLogged && now >= lastReport + secondsBetweenReports) {
      spdlog::info("{:.0f} of {:g} s: {}", now, options.seconds, stage);
      lastReport = now;
    }
  };
  progress.enter("reading the model");
  Graph graph = build.importGraph();
  try {
    return tune(std::move(graph), options);
  } catch (const Error &error) {
    throw error.within(build.model);
  }
}

void TuneCommand::report(const SearchResult &result) const {
  if (listsCandidates)
    fmt::print("{}", candidateTable(result));
  else
    spdlog::debug("the candidates:\n{}", candidateTable(result));
  if (result.contests.empty())
    spdlog::info("no kernel that runs at these sizes has a choice of schedules");
  else if (result.trials == 0)
    spdlog::warn(
        "--seconds {:g} left no time for a trial; tuning this model takes at least {:.0f} s",
        options.seconds, std::ceil(result.leastSeconds));
  else
    spdlog::info("{}", summaryOf(result));
  spdlog::info("wrote {}", options.file.string());
}

} // namespace

void addTuneCommand(CLI::App &app, int & /*exitCode*/) {
  const auto state = std::make_shared<TuneCommand>();
  CLI::App &command =
      *app.add_subcommand("tune", "Measure a model's schedules, for 'compile --tuning'");
  state->addTo(command);
  command.callback([state, &command] {
    state->settleOptions(command);
    // If nothing reads the log any longer, dying of that would leave temporary files.
    const auto onBrokenPipe = std::signal(SIGPIPE, SIG_IGN);
    const SearchResult result = state->search();
    std::ignore = std::signal(SIGPIPE, onBrokenPipe);
    state->report(result);
  });
}

} // namespace modelc
