#include "driver/dump.h"
#include "driver/model_summary.h"
#include "model_options.h"
#include "plan/report/provenance_text.h"
#include "runner/compiled_library.h"

#include <CLI/CLI.hpp>

namespace modelc {
namespace {

struct InspectOptions {
  std::string file;
  bool json = false;
  std::string dumpFormat;
  PluginOptions plugins;
};

void inspectModel(const InspectOptions &options) {
  if (!options.dumpFormat.empty())
    throw usageError("{}: a model has no plan until it is compiled", options.file)
        .withNote("use 'modelc compile --dry-run --dump-graph'");
  const auto print = [&](const auto &model) {
    fmt::print("{}", options.json ? summarizeAsJson(model) : summarizeAsText(model));
  };
  const CustomOperators operators = options.plugins.load().operators();
  try {
    print(importModel(options.file, {.operators = operators}));
  } catch (const Error &) {
    // A model that is refused is the one that most needs describing.
    if (const std::optional<Survey> survey = surveyModel(options.file, operators))
      print(*survey);
    std::fflush(stdout);
    throw;
  }
}

void printCpuLevel(const CompiledLibrary &library) {
  const std::vector<std::string> levels = library.cpuLevels();
  if (const std::optional<std::string> best = library.bestCpuLevel())
    fmt::print("this machine takes the CPU level {}\n", *best);
  else if (!levels.empty())
    fmt::print("this machine cannot run it: it lacks the CPU level {}\n", levels.front());
}

void inspect(const InspectOptions &options) {
  if (Path(options.file).extension() != ".so" && !looksLikeLibrary(options.file))
    return inspectModel(options);
  const std::string format = options.json                 ? "json"
                             : options.dumpFormat.empty() ? "text"
                                                          : options.dumpFormat;
  const std::string graphJson = graphJsonOf(options.file);
  fmt::print("{}", dumpGraph(graphJson, format));
  if (options.json || !options.dumpFormat.empty())
    return;
  if (const std::string provenance = describeProvenance(graphJson); !provenance.empty())
    fmt::print("\n{}", provenance);
  if (isLoadable(options.file))
    printCpuLevel(CompiledLibrary(options.file));
}

} // namespace

void addInspectCommand(CLI::App &app, int & /*exitCode*/) {
  const auto options = std::make_shared<InspectOptions>();
  CLI::App &command = *app.add_subcommand("inspect", "Describe a model or a compiled library");
  command.add_option("file", options->file, "MODEL.onnx or NAME.so")->required();
  addDumpFormat(command, options->dumpFormat);
  command.add_flag("--json", options->json, "Print JSON")->excludes("--dump-graph");
  options->plugins.addTo(command);
  command.callback([options] { inspect(*options); });
}

} // namespace modelc
