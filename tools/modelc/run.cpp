#include "interpreter/interpreter.h"
#include "model_options.h"
#include "run_options.h"
#include "runner/tensor_files.h"
#include "runner/tensor_text.h"
#include "support/text.h"

#include <CLI/CLI.hpp>

#include <charconv>
#include <ranges>

namespace modelc {
namespace {

constexpr int64_t valuesShown = 16;

struct RunOptions {
  std::string file;
  InputOptions inputs;
  ExecutionOptions execution;
  PluginOptions plugins;
  std::string outputFolder;
  std::string outputFormat = "npy";
};

/// CLI11 would read a negative or too large number as some other seed.
uint64_t parseSeed(const std::string &text) {
  uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error != std::errc() || end != text.data() + text.size())
    throw usageError("--seed takes a whole number from 0 to {}, not '{}'", UINT64_MAX,
                     printable(text));
  return seed;
}

void present(const RunOptions &options, std::span<const std::string> names,
             std::span<const Tensor> outputs) {
  for (const auto &[name, output] : std::views::zip(names, outputs)) {
    fmt::println("{}: {}", printable(name), typeName(output));
    if (output.size() > 0)
      fmt::println("  {}", firstElementsText(output, valuesShown));
  }
  if (!options.outputFolder.empty())
    writeOutputs(options.outputFolder,
                 options.outputFormat == "pb" ? TensorFormat::Protobuf : TensorFormat::Npy, names,
                 outputs);
}

void runLibrary(const RunOptions &options) {
  const CompiledLibrary library(options.file);
  const std::vector<Tensor> inputs = options.inputs.read(namesOf(library.inputs()));
  present(options, namesOf(library.outputs()), options.execution.run(library, inputs));
}

std::vector<std::string> valueNames(const Values &values) {
  const auto names = values | std::views::transform(&Value::name);
  return {names.begin(), names.end()};
}

void interpretModel(const RunOptions &options) {
  if (options.execution.simulatedArchitecture)
    throw usageError("{}: --simulate needs a library compiled with --target=cuda", options.file);
  const Graph graph = importModel(options.file, {.operators = options.plugins.load().operators()});
  const std::vector<Tensor> inputs = options.inputs.read(valueNames(graph.inputs));
  present(options, valueNames(graph.outputs),
          interpret(graph, inputs, {}, options.execution.model.seed));
}

} // namespace

void addRunCommand(CLI::App &app, int & /*exitCode*/) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App &command = *app.add_subcommand("run", "Run a model and print its outputs");
  command.add_option("file", options->file, "NAME.so, or MODEL.onnx for the reference interpreter")
      ->required();
  options->inputs.addTo(command);
  command.add_option("--output-dir", options->outputFolder, "Write output_N.npy here")
      ->type_name("DIR");
  command.add_option("--output-format", options->outputFormat, "The format of those files")
      ->check(CLI::IsMember({"npy", "pb"}));
  command
      .add_option_function<std::string>(
          "--seed",
          [options](const std::string &text) { options->execution.model.seed = parseSeed(text); },
          "For random operators (default 0)")
      ->type_name("N");
  options->execution.addCpuTo(command);
  options->execution.addSimulationTo(command);
  options->plugins.addTo(command);
  command.callback([options] {
    if (Path(options->file).extension() == ".so" || looksLikeLibrary(options->file))
      runLibrary(*options);
    else
      interpretModel(*options);
  });
}

} // namespace modelc
