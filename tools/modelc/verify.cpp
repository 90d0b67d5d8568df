#include "interpreter/interpreter.h"
#include "model_options.h"
#include "run_options.h"
#include "runner/reference.h"
#include "runner/seeded_inputs.h"
#include "runner/tensor_files.h"
#include "runner/test_case.h"
#include "runner/verify_report.h"

#include <CLI/CLI.hpp>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

constexpr int foundDifference = 1;

struct VerifyOptions {
  std::string library;
  std::string model;
  InputBindings bindings;
  PluginOptions plugins;
  InputOptions inputs;
  ExecutionOptions execution;
  Tolerance tolerance;
  bool json = false;
};

class Verifier {
public:
  Verifier(const VerifyOptions &options, Tolerance tolerance)
      : options(options), library(options.library), tolerance(std::move(tolerance)) {
    this->tolerance.precision = library.precision();
  }

  DataSetReport check(const InputOptions &source) const {
    const std::vector<Tensor> inputs = source.readOrMake(library);
    if (options.model.empty()) {
      const std::vector<Tensor> outputs = run(inputs);
      return judgeAll(outputs,
                      readTestData(source.dataFolder, "output", namesOf(library.outputs())));
    }
    if (source.areGiven()) {
      // The library goes first, since it explains inputs that do not fit.
      const std::vector<Tensor> outputs = run(inputs);
      const Graph model = importFor(inputs);
      return checkAgainst(model, inputs, outputs, interpret(model, inputs));
    }
    const Graph model = importFor(inputs);
    if (const auto varied = withVariedIntegers(library.inputs(), inputs))
      if (const auto references = interpretIfInRange(model, *varied))
        return checkAgainst(model, *varied, run(*varied), *references);
    const std::vector<Tensor> outputs = run(inputs);
    return checkAgainst(model, inputs, outputs, interpret(model, inputs));
  }

private:
  using Tensors = std::span<const Tensor>;

  std::vector<Tensor> run(Tensors inputs, const CompiledModel::Observer &observer = {}) const {
    return options.execution.run(library, inputs, observer);
  }

  Graph importFor(Tensors inputs) const {
    return importReference(library, options.model, inputs,
                           options.bindings.read(options.plugins.load()));
  }

  DataSetReport judgeAll(Tensors outputs, Tensors references) const {
    DataSetReport report{.outputNames = namesOf(library.outputs())};
    for (const auto &[output, reference] : std::views::zip(outputs, references))
      report.verdicts.push_back(judge(output, reference, tolerance));
    return report;
  }

  DataSetReport checkAgainst(const Graph &model, Tensors inputs, Tensors outputs,
                             Tensors references) const {
    DataSetReport report = judgeAll(outputs, references);
    if (tolerance.isDefault())
      allowForRounding(report.verdicts, model, inputs, outputs, references, tolerance.precision);
    if (!options.inputs.areGiven())
      for (const auto &[verdict, reference] : std::views::zip(report.verdicts, references))
        warnIfNothingIsFinite(verdict, reference);
    report.wasSearched = !report.matches();
    if (report.wasSearched)
      report.firstDifference = findFirstDifference(
          library, model, inputs, tolerance, [&](const auto &observer) { run(inputs, observer); });
    return report;
  }

  const VerifyOptions &options;
  CompiledLibrary library;
  Tolerance tolerance;
};

void logWarnings(const DataSetReport &report) {
  for (size_t i = 0; i < report.verdicts.size(); ++i)
    for (const std::string &warning : report.verdicts[i].warnings)
      spdlog::warn("{}: {}", report.labelOf(i), warning);
}

bool verify(const VerifyOptions &options) {
  const Path data = options.inputs.dataFolder;
  if (options.model.empty() && data.empty())
    throw usageError("there is nothing to compare with")
        .withNote("give --data DIR or --model MODEL.onnx");
  requireNonNegative("--rtol", options.tolerance.rtol.value_or(0));
  requireNonNegative("--atol", options.tolerance.atol.value_or(0));
  requireNonNegative("--rel-l2", options.tolerance.relativeL2.value_or(0));

  const std::vector<Path> dataSets = data.empty() ? std::vector<Path>() : dataSetsIn(data);
  const bool takesCaseTolerance = !dataSets.empty() && options.tolerance.isDefault();
  const Verifier verifier(options, takesCaseTolerance ? toleranceOfCase(data) : options.tolerance);
  std::vector<DataSetReport> reports;
  const auto check = [&](const InputOptions &inputs, const std::string &name) {
    DataSetReport &report = reports.emplace_back(verifier.check(inputs));
    report.name = name;
    if (!options.json)
      fmt::print("{}", toText(report));
    logWarnings(report);
  };
  if (dataSets.empty())
    check(options.inputs, "");
  for (const Path &folder : dataSets)
    check({.dataFolder = folder}, folder.filename());
  if (options.json)
    fmt::print("{}", toJson(reports));
  return std::ranges::all_of(reports, &DataSetReport::matches);
}

} // namespace

void addVerifyCommand(CLI::App &app, int &exitCode) {
  const auto options = std::make_shared<VerifyOptions>();
  CLI::App &command = *app.add_subcommand(
      "verify", "Check a library against stored outputs or the reference interpreter");
  command.add_option("library", options->library, "NAME.so")->required();
  command.add_option("--model", options->model, "Compare with the interpreter, not output_N.pb")
      ->type_name("MODEL.onnx");
  options->bindings.addConstantsTo(command);
  command.get_option("--const")->needs("--model");
  options->plugins.addTo(command);
  options->inputs.addTo(command);
  options->inputs.addDimensionsTo(command);
  Tolerance &tolerance = options->tolerance;
  command.add_option("--rel-l2", tolerance.relativeL2, "Relative L2 limit (default 1e-4 for fp32)");
  command.add_option("--rtol", tolerance.rtol, "Relative limit for each element");
  command.add_option("--atol", tolerance.atol, "Absolute limit for each element");
  command.add_flag("--json", options->json, "Print one JSON object");
  options->execution.addCpuTo(command);
  options->execution.addSimulationTo(command);
  command.callback([options, &exitCode] { exitCode = verify(*options) ? 0 : foundDifference; });
}

} // namespace modelc
