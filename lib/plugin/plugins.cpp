#include "plugin/plugins.h"

#include "ir/expr/shape.h"
#include "plugin/plugin.h"
#include "support/process.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace modelc {
namespace {

bool isBuiltIn(std::string_view name) { return std::ranges::contains(builtInBackends(), name); }

Path bundleFolder() { return installPrefix() / "lib/modelc"; }

Path fileOf(const std::string &backend) {
  if (isPluginFile(backend))
    return backend;
  if (!std::ranges::contains(bundledPlugins(), backend))
    throw usageError("--backend: there is no back end '{}'", backend)
        .withNote(fmt::format("give the path of a plug-in, or one of {}",
                              fmt::join(concat(bundledPlugins(), builtInBackends()), ", ")));
  return bundleFolder() / (backend + ".so");
}

struct Option {
  std::string plugin, key, value;
};

Option parseOption(const std::string &text) {
  const size_t colon = text.find(':'), equals = text.find('=');
  if (equals == std::string::npos || colon >= equals)
    throw usageError("--backend-option takes NAME:KEY=VALUE, not '{}'", text);
  return {text.substr(0, colon), text.substr(colon + 1, equals - colon - 1),
          text.substr(equals + 1)};
}

} // namespace

Plugins::Plugins(const Request &request) {
  std::set<std::string> seen;
  for (const std::string &backend : request.backends) {
    const Plugin *plugin =
        isBuiltIn(backend)
            ? nullptr
            : loaded.emplace_back(std::make_shared<Plugin>(paths.emplace_back(fileOf(backend))))
                  .get();
    const std::string name(plugin ? plugin->name() : backend);
    if (!seen.insert(name).second || (plugin && (name == "cpu" || name == "cuda")))
      throw usageError("--backend {}: the name '{}' is taken", backend, name);
    if (!plugin || plugin->functions().compile_region)
      names.push_back(name);
  }

  std::vector<Option> options;
  for (const std::string &text : request.options)
    if (const Option &option = options.emplace_back(parseOption(text));
        !std::ranges::contains(loaded, option.plugin, &Plugin::name))
      throw usageError("--backend-option {}: no --backend loads a plug-in '{}'", text,
                       option.plugin);
  for (const auto &plugin : loaded) {
    std::vector<ModelcOption> own;
    for (const auto &[name, key, value] : options)
      if (name == plugin->name())
        own.push_back({key.c_str(), value.c_str()});
    plugin->open({request.triple.c_str(), request.cpu.c_str(), own.data(), own.size()});
  }
}

std::unique_ptr<Backend> Plugins::backend(std::string_view name) const {
  const auto found = std::ranges::find(loaded, name, &Plugin::name);
  return found == loaded.end() ? nullptr : backendOf(*found);
}

CustomOperators Plugins::operators() const {
  CustomOperators all;
  for (const auto &plugin : loaded)
    for (const ModelcOperator &definition :
         std::span(plugin->functions().operators, plugin->functions().operator_count))
      all.try_emplace(definition.op_type, operatorOf(plugin, definition));
  return all;
}

Passes Plugins::passes() const {
  Passes all;
  for (const auto &plugin : loaded)
    for (const ModelcPass &pass :
         std::span(plugin->functions().passes, plugin->functions().pass_count))
      all.push_back(passOf(plugin, pass, operators()));
  return all;
}

bool isPluginFile(std::string_view backend) {
  return backend.contains('/') || backend.ends_with(".so");
}

std::vector<std::string> builtInBackends() { return {"cublas", "cuda", "cpu"}; }

std::vector<std::string> bundledPlugins() {
  std::vector<std::string> names;
  std::error_code missing;
  for (const Path &file : std::filesystem::directory_iterator(bundleFolder(), missing))
    if (file.extension() == ".so")
      names.push_back(file.stem());
  std::ranges::sort(names);
  return names;
}

} // namespace modelc
