#include "model_options.h"

#include "driver/dump.h"
#include "driver/library_kind.h"
#include "driver/shape_options.h"
#include "runner/tensor_files.h"

#include <CLI/CLI.hpp>

namespace modelc {

void addRepeatable(CLI::App &command, const char *name, std::vector<std::string> &values,
                   const char *form, const char *help) {
  command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void PluginOptions::addTo(CLI::App &command) {
  addRepeatable(command, "--backend", backends, "NAME|PLUGIN.so",
                "Load a plug-in: a back end to offer the graph to first, operators or passes");
  addRepeatable(command, "--backend-option", options, "NAME:KEY=VALUE", "An option for a plug-in");
}

Plugins PluginOptions::load(const llvmgen::TargetCpu &cpu) const {
  checkPlugins(backends, cpu.architecture);
  return Plugins({backends, options, cpu.triple, cpu.name});
}

void TargetOptions::addTo(CLI::App &command, CompileOptions &options) {
  command
      .add_option("--target", target, "With cuda, the GPU takes all it can and the CPU the rest")
      ->check(CLI::IsMember({"cpu", "cuda"}))
      ->capture_default_str();
  command.add_option("--cpu", options.cpu,
                     "native, portable, or LLVM names such as x86-64-v3,znver4: code for each");
  command.add_option("--triple", options.triple,
                     "Cross-compile: aarch64-linux-gnu, wasm32 or thumbv7em-none-eabihf");
  command
      .add_option(
          "--cuda-arch", options.nvcc.architectures,
          "The GPUs to build for; by default those of sm_75,sm_80,sm_90 that have the precision")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--nvcc", options.nvcc.program, "By default, that of CUDA_HOME or the PATH")
      ->type_name("FILE");
  command.add_flag("--dependent-launch", options.hasDependentLaunch,
                   "From sm_90 on, start each kernel before the last has ended (experimental)");
  command
      .add_option("--precision", precision,
                  "fp32 keeps the model's own types; tf32 and fp16 are for cuda")
      ->check(CLI::IsMember({"fp32", "tf32", "fp16", "bf16"}))
      ->capture_default_str();
  addRepeatable(command, "--keep-fp32", options.keptInFp32, "PATTERN",
                "Spare nodes from --precision, by a glob on their names or op:Type");
}

void TargetOptions::settle(const CLI::App &command, CompileOptions &options) const {
  if (target != "cuda" && command.count("--cuda-arch") + command.count("--nvcc") > 0)
    options.onWarning(usageError("--cuda-arch and --nvcc have no effect without --target=cuda"));
  if (precision == "fp32" && !options.keptInFp32.empty())
    options.onWarning(usageError("--keep-fp32 has no effect without a lower --precision"));
  options.precision = parsePrecision(precision).value();
  options.target = target == "cuda" ? Target::Cuda : Target::Cpu;
}

void InputBindings::addConstantsTo(CLI::App &command) {
  addRepeatable(command, "--const", constants, "INPUT=FILE", "Make an input a constant");
  addRepeatable(command, "--keep-input", keptInputs, "NAME",
                "Keep an input that has an initializer, instead of making it a constant");
}

void InputBindings::addTo(CLI::App &command) {
  addRepeatable(command, "--dim", dimensions, "NAME=N|MIN..MAX",
                "Fix or bound a symbolic dimension");
  addRepeatable(command, "--shape", shapes, "INPUT=1x?x2..8", "The same by input");
  addRepeatable(command, "--split-dim", splitDimensions, "NAME",
                "Let the axes that share this name differ in extent");
  addRepeatable(command, "--typical", typicalValues, "NAME=N",
                "The usual value of a dynamic dimension, to optimize for");
  addConstantsTo(command);
  addRepeatable(command, "--state", states, "INPUT=OUTPUT",
                "Keep this output and feed it back as that input; one * on each side pairs many");
  addRepeatable(command, "--last-token", lastTokens, "OUTPUT",
                "Compute only the last position of this output's axis 1");
}

ImportOptions InputBindings::read(const Plugins &plugins) const {
  ImportOptions options = parseShapeOptions(dimensions, shapes);
  for (const std::string &text : constants) {
    const auto [name, file] = splitAssignment("--const", text, "INPUT=FILE");
    if (!options.constants.emplace(name, readTensorFile(file)).second)
      throw usageError("--const names '{}' twice", name);
  }
  options.splitDimensions = {splitDimensions.begin(), splitDimensions.end()};
  options.typicalValues = parseTypicalValues(typicalValues);
  options.keptInputs = {keptInputs.begin(), keptInputs.end()};
  for (const std::string &text : states)
    options.states.push_back(splitAssignment("--state", text, "INPUT=OUTPUT"));
  options.lastTokens = {lastTokens.begin(), lastTokens.end()};
  options.operators = plugins.operators();
  return options;
}

std::vector<Path> InputBindings::files() const {
  std::vector<Path> named;
  named.reserve(constants.size());
  for (const std::string &text : constants)
    named.emplace_back(splitAssignment("--const", text, "INPUT=FILE").second);
  return named;
}

void PassLogOptions::addTo(CLI::App &command) {
  addRepeatable(command, "--print-after", printAfter, "NAME|all",
                "Print the IR after a pass, 'schedule' or 'plan', to stderr");
  command.add_flag("--time-passes", timesPasses,
                   "Print the time of each pass and stage, to stderr");
}

void PassLogOptions::configure(PassLog &log) const {
  log.printAfter = {printAfter.begin(), printAfter.end()};
  log.print = [](std::string_view text) { fmt::print(stderr, "{}", text); };
}

void PassLogOptions::report(const PassLog &log) const {
  if (timesPasses)
    log.print(log.times());
}

void addDumpFormat(CLI::App &command, std::string &format) {
  command.add_flag("--dump-graph{text}", format, "Print the plan, as text or =json, =dot or =svg")
      ->check(CLI::IsMember(dumpFormats));
}

} // namespace modelc
