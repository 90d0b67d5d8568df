#include "driver/library_kind.h"
#include "driver/optimize.h"
#include "model_options.h"
#include "support/text.h"

#include <CLI/CLI.hpp>
#include <spdlog/spdlog.h>

namespace modelc {
namespace {

struct OptCommand {
  std::string model;
  std::optional<std::string> passList;
  bool showsBodies = false;
  TargetOptions targetOptions;
  InputBindings bindings;
  PluginOptions pluginOptions;
  PassLogOptions logOptions;
  CompileOptions options;

  std::vector<std::string> passNames() const {
    std::vector<std::string> names = split(passList.value_or(""), ',');
    for (const std::string &name : names)
      checkPassName(options.plugins, name, "--passes");
    for (const PassName &pass : allPasses(options.plugins))
      if (!passList && !pass.isKernelPass)
        names.push_back(pass.name);
    return names;
  }

  void run(const CLI::App &command) {
    options.onWarning = [](const Error &warning) { spdlog::warn("{}", warning.what()); };
    targetOptions.settle(command, options);
    options.plugins = pluginOptions.load(cpuFor(options));
    options.library = "model";
    options.library += usualExtension(cpuFor(options).architecture);
    PassLog &log = *options.log;
    logOptions.configure(log);
    const std::vector<std::string> names = passNames();
    checkOptions(options);

    Graph graph;
    log.timed("import", [&] { graph = importModel(model, bindings.read(options.plugins)); });
    try {
      fmt::print("{}", optimize(graph, names, options, showsBodies));
    } catch (const Error &error) {
      throw error.within(model);
    }
    logOptions.report(log);
  }
};

} // namespace

void addOptCommand(CLI::App &app, int & /*exitCode*/) {
  const auto state = std::make_shared<OptCommand>();
  CLI::App &command = *app.add_subcommand("opt", "Run passes and print the graph");
  command.add_option("model", state->model, "The ONNX file")->required();
  CLI::Option *passes = command
                            .add_option("--passes", state->passList,
                                        "In the order to run them; by default the graph passes")
                            ->type_name("A,B,C")
                            ->expected(0, 1);
  command.add_flag("--primitives", state->showsBodies,
                   "Show the primitives of each node, or the work of each kernel");
  state->targetOptions.addTo(command, state->options);
  state->bindings.addTo(command);
  state->pluginOptions.addTo(command);
  state->logOptions.addTo(command);
  command.callback([state, passes, &command] {
    if (passes->count() > 0 && !state->passList)
      state->passList = "";
    state->run(command);
  });
}

} // namespace modelc
