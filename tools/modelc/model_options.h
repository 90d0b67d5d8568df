// The options of the commands that read a model.
#pragma once

#include "commands.h"
#include "driver/compile.h"

namespace modelc {

/// Adds an option that takes one value each time it is given.
void addRepeatable(CLI::App &command, const char *name, std::vector<std::string> &values,
                   const char *form, const char *help);

/// --backend and --backend-option.
struct PluginOptions {
  void addTo(CLI::App &command);
  Plugins load(const llvmgen::TargetCpu &cpu = llvmgen::describeCpu("", "native")) const;

  std::vector<std::string> backends, options;
};

/// --target, and the options that say which machine of that kind and in what precision.
struct TargetOptions {
  void addTo(CLI::App &command, CompileOptions &options);
  /// Completes `options` once the command line has been read.
  void settle(const CLI::App &command, CompileOptions &options) const;

  std::string target = "cpu";
  std::string precision = "fp32";
};

/// --const and --keep-input, and optionally the options for dimensions, --state and --last-token.
struct InputBindings {
  void addConstantsTo(CLI::App &command);
  void addTo(CLI::App &command);
  ImportOptions read(const Plugins &plugins) const;
  /// Those of --const.
  std::vector<Path> files() const;

  std::vector<std::string> dimensions, shapes, splitDimensions, typicalValues, constants,
      keptInputs, states, lastTokens;
};

/// --print-after and --time-passes. Both write to stderr.
struct PassLogOptions {
  void addTo(CLI::App &command);
  void configure(PassLog &log) const;
  void report(const PassLog &log) const;

  std::vector<std::string> printAfter;
  bool timesPasses = false;
};

/// --dump-graph, whose bare form means text.
void addDumpFormat(CLI::App &command, std::string &format);

} // namespace modelc
