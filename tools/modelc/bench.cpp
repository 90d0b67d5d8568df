#include "run_options.h"
#include "runner/bench_report.h"
#include "runner/seeded_inputs.h"

#include <CLI/CLI.hpp>

namespace modelc {
namespace {

struct BenchOptions {
  std::string library;
  InputOptions inputs;
  ExecutionOptions execution;
  double seconds = 2;
  bool profile = false;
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

void bench(const BenchOptions &options) {
  requireNonNegative("--seconds", options.seconds);
  BenchReport report;

  const Stopwatch loading;
  CompiledModel model(options.library, options.execution.model);
  report.loadMs = loading.milliseconds();
  report.cpuLevel = model.cpuLevel();

  const std::vector<Tensor> inputs = options.inputs.readOrMake(model.library());
  report.dimensions = dimensionsOf(model.library().inputs(), inputs);
  if (!model.library().states().empty())
    fillStates(model, parseDimensions(options.inputs.dimensions), report.dimensions);
  const CompiledModel::Binding binding = model.bind(inputs);
  const Stopwatch firstRun;
  model.run(binding);
  report.firstRunMs = firstRun.milliseconds();

  report.timing = timeRuns([&] { model.run(binding); }, options.seconds);
  if (options.profile)
    report.kernels = profileKernels(model, binding, report.dimensions, options.seconds);
  fmt::print("{}", options.json ? toJson(report) : toText(report));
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
  command.add_flag("--profile", options->profile, "Then time each kernel, for as long again");
  command.add_flag("--json", options->json, "Print one JSON object");
  command.callback([options] { bench(*options); });
}

} // namespace modelc
