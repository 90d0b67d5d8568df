#include "driver/optimize.h"
#include "ir/expr/shape.h"
#include "model_options.h"
#include "onnx/import/operator_list.h"

#include <CLI/CLI.hpp>

namespace modelc {
namespace {

struct ListCommand {
  std::string subject;
  PluginOptions pluginOptions;

  void run() const {
    const Plugins plugins = pluginOptions.load();
    if (subject == "ops") {
      fmt::print("{}", listOperators(plugins.operators()));
    } else if (subject == "passes") {
      for (const PassName &pass : allPasses(plugins))
        fmt::println("{:<23} {}", pass.name, pass.summary);
    } else {
      std::set<std::string> listed;
      for (const std::string &name :
           concat(plugins.backendNames(), bundledPlugins(), builtInBackends()))
        if (listed.insert(name).second)
          fmt::println("{}", name);
    }
  }
};

} // namespace

void addListCommand(CLI::App &app, int & /*exitCode*/) {
  const auto state = std::make_shared<ListCommand>();
  CLI::App &command = *app.add_subcommand("list", "List the operators, passes or back ends");
  command.add_option("what", state->subject)
      ->check(CLI::IsMember({"ops", "passes", "backends"}))
      ->required();
  state->pluginOptions.addTo(command);
  command.callback([state] { state->run(); });
}

} // namespace modelc
