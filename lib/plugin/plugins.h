// Loads the plug-ins that --backend names, and passes them their --backend-option settings.
#pragma once

#include "onnx/import/import.h"
#include "partition/backend.h"
#include "passes/pass_manager.h"

namespace modelc {

class Plugin;

/// Copies share the loaded plug-ins.
class Plugins {
public:
  struct Request {
    /// Each is a plug-in's file, or the name of one that comes with modelc or of a built-in back
    /// end.
    std::vector<std::string> backends;
    /// NAME:KEY=VALUE.
    std::vector<std::string> options;
    std::string triple;
    std::string cpu;
  };

  Plugins() = default;
  explicit Plugins(const Request &request);

  /// The names of the back ends that were asked for, built-in ones too, in order.
  const std::vector<std::string> &backendNames() const { return names; }
  const std::vector<Path> &files() const { return paths; }
  /// Null if no plug-in has this name.
  std::unique_ptr<Backend> backend(std::string_view name) const;
  CustomOperators operators() const;
  Passes passes() const;

private:
  std::vector<std::shared_ptr<Plugin>> loaded;
  std::vector<std::string> names;
  std::vector<Path> paths;
};

/// Whether a value of --backend is a path, and not a name.
bool isPluginFile(std::string_view backend);
std::vector<std::string> builtInBackends();
/// The names of the plug-ins that come with modelc.
std::vector<std::string> bundledPlugins();

} // namespace modelc
