// Loads one plug-in's shared library, and adapts its back end, operators and passes to the
// compiler's own interfaces.
#pragma once

#include "modelc/plugin.h"
#include "onnx/import/import.h"
#include "partition/backend.h"
#include "passes/pass_manager.h"

namespace modelc {

/// A plug-in's library, loaded and checked. Whatever is made from it shares it.
class Plugin {
public:
  /// A file that is no plug-in of this version is a usage error.
  explicit Plugin(const Path &file);
  Plugin(const Plugin &) = delete;
  Plugin &operator=(const Plugin &) = delete;
  ~Plugin();

  void open(const ModelcSetup &setup);

  std::string_view name() const { return table->name; }
  const ModelcPlugin &functions() const { return *table; }
  void *self() const { return state; }
  const Path &folder() const { return home; }

private:
  std::unique_ptr<void, int (*)(void *)> library;
  const ModelcPlugin *table = nullptr;
  Path home;
  void *state = nullptr;
  bool isOpen = false;
};

using SharedPlugin = std::shared_ptr<const Plugin>;

// The adapters. Each is defined in a file of its own.

std::unique_ptr<Backend> backendOf(const SharedPlugin &plugin);
CustomOperator operatorOf(const SharedPlugin &plugin, const ModelcOperator &definition);
/// The nodes that it adds may be of these `operators`.
Pass passOf(const SharedPlugin &plugin, const ModelcPass &pass, const CustomOperators &operators);

} // namespace modelc
