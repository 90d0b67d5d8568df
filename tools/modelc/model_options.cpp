#include "model_options.h"

#include "driver/dump.h"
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

Plugins PluginOptions::load(const llvmgen::TargetCpu &machine) const {
  return Plugins({backends, options, machine.triple, machine.cpu});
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
  addConstantsTo(command);
}

ImportOptions InputBindings::read(const Plugins &plugins) const {
  ImportOptions options = parseShapeOptions(dimensions, shapes);
  for (const std::string &text : constants) {
    const auto [name, file] = splitAssignment("--const", text, "INPUT=FILE");
    if (!options.constants.emplace(name, readTensorFile(file)).second)
      throw usageError("--const names '{}' twice", name);
  }
  options.keptInputs = {keptInputs.begin(), keptInputs.end()};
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
                "Print the graph after a pass, to stderr");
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
