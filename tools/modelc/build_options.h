// The options that decide which library a model becomes. `compile` and `tune` share them.
#pragma once

#include "model_options.h"
#include "support/parallel.h"
#include "tune/picks.h"

namespace modelc {

struct BuildOptions {
  void addTo(CLI::App &command);
  /// Completes `options` once the command line has been read.
  void settle(const CLI::App &command);
  /// What the file of --tuning has for each CPU level that it serves, by the level's number. Warns
  /// if it serves none.
  std::map<size_t, Picks> readPicks() const;
  /// Likewise for the GPU of a CUDA build.
  Picks readGpuPicks() const;
  /// Reads the model, and lists in `sources` each file that its library depends on.
  Graph importGraph();

  std::string model;
  std::string weights;
  std::vector<std::string> pins, disabledPasses;
  bool forbidsFallback = false;
  bool failsOnWarnings = false;
  std::optional<Path> tuningFile;
  TargetOptions targetOptions;
  InputBindings bindings;
  PluginOptions pluginOptions;

  CompileOptions options{.jobs = availableCpus()};
  std::vector<Path> sources;
};

} // namespace modelc
