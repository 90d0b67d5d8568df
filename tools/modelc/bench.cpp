#include "run_options.h"
#include "runner/bench_report.h"
#include "runner/seeded_inputs.h"
#include "runner/trace.h"

#include <CLI/CLI.hpp>
#include <spdlog/spdlog.h>

namespace modelc {
namespace {

struct BenchOptions {
  std::string library;
  InputOptions inputs;
  ExecutionOptions execution;
  double seconds = 2;
  std::optional<std::string> profile;
  std::optional<Path> traceFile;
  bool json = false;
};

/// Gives seeded contents to the states whose length --dim sets, and adds their dimensions.
void fillStates(CompiledModel &model, const DimensionValues &given, DimensionValues &dimensions) {
  std::map<std::string, Tensor> values;
  for (const PortInfo &state : model.library().states()) {
    DimensionValues own;
    bool isGiven = false;
    for (const AxisInfo &axis : state.axes) {
      isGiven |= given.contains(axis.text) && !hasDimension(model.library().inputs(), axis.text);
      if (axis.isDynamic)
        own[axis.text] =
            dimensions.try_emplace(axis.text, given.contains(axis.text) ? given.at(axis.text) : 0)
                .first->second;
    }
    if (isGiven)
      values.emplace(state.name, seededInputs({&state, 1}, own).front());
  }
  model.startEachRunFrom(std::move(values));
}

/// Nothing for no profile. As for any flag, --profile=true and --profile=false work too.
std::optional<ProfileView> parseView(const std::string &name) {
  if (name == "op")
    return ProfileView::Operator;
  if (name == "order")
    return ProfileView::Order;
  bool isOn = true;
  if (name != "kernel" && !CLI::detail::lexical_cast(name, isOn))
    throw usageError("--profile takes kernel, op or order, not '{}'", name);
  return isOn ? std::optional(ProfileView::Kernel) : std::nullopt;
}

void writeTrace(const Path &file, CompiledModel &model, const CompiledModel::Binding &binding) {
  const Trace trace = traceRun(model, binding);
  writeFile(file, toJson(trace, model));
  if (trace.isCutShort)
    spdlog::warn("the trace has only the run's first {} kernel calls", mostTracedCalls);
  spdlog::info("wrote {}, which ui.perfetto.dev opens", file.string());
}

void bench(const BenchOptions &options) {
  requireNonNegative("--seconds", options.seconds);
  const std::optional<ProfileView> view = options.profile.and_then(parseView);
  BenchReport report;

  const Stopwatch loading;
  CompiledModel model(options.library, options.execution.model);
  report.loadMs = loading.milliseconds();
  report.cpuLevel = model.cpuLevel();

  const std::vector<Tensor> inputs = options.inputs.readOrMake(model.library());
  report.dimensions = dimensionsOf(model.library().inputs(), inputs);
  if (!model.library().states().empty())
    fillStates(model, options.inputs.givenDimensions(model.library()), report.dimensions);
  const CompiledModel::Binding binding = model.bind(inputs);
  const Stopwatch firstRun;
  model.run(binding);
  report.firstRunMs = firstRun.milliseconds();

  report.timing = timeRuns([&] { model.run(binding); }, options.seconds);
  if (options.traceFile)
    writeTrace(*options.traceFile, model, binding);
  if (view)
    report.profile = profileKernels(model, binding, report.dimensions, options.seconds);
  fmt::print("{}",
             options.json ? toJson(report) : toText(report, view.value_or(ProfileView::Kernel)));
}

} // namespace

void addBenchCommand(CLI::App &app, int & /*exitCode*/) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App &command = *app.add_subcommand("bench", "Time a library");
  command.add_option("library", options->library, "NAME.so")->required();
  options->inputs.addTo(command);
  options->inputs.addDimensionsTo(command);
  options->execution.addCpuTo(command);
  command.add_option("--seconds", options->seconds, "How long to measure")->capture_default_str();
  command.add_flag("--profile{kernel}", options->profile,
                   "Then time each kernel, for as long again; list them by =kernel, =op or =order");
  command
      .add_option_function<std::string>(
          "--trace", [options](const std::string &file) { options->traceFile = file; },
          "Write a timeline of one run, for Perfetto")
      ->type_name("FILE");
  command.add_flag("--json", options->json, "Print one JSON object");
  command.callback([options] { bench(*options); });
}

} // namespace modelc
