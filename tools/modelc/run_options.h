// The command-line options that `modelc run`, `verify` and `bench` share.
#pragma once

#include "commands.h"
#include "runner/compiled_model.h"

namespace modelc {

/// INPUTS: --input or --data, or seeded inputs sized by --dim and --shape.
struct InputOptions {
  void addTo(CLI::App &command);
  /// Adds --dim and --shape, for a command that calls readOrMake.
  void addDimensionsTo(CLI::App &command);

  bool areGiven() const { return !files.empty() || !dataFolder.empty(); }
  /// Of a case's folder, this takes the first data set.
  std::vector<Tensor> read(std::span<const std::string> names) const;
  /// What --dim and --shape say.
  DimensionValues givenDimensions(const CompiledLibrary &library) const;
  /// Makes seeded inputs if no files are given.
  std::vector<Tensor> readOrMake(const CompiledLibrary &library) const;

  std::vector<std::string> files;
  std::string dataFolder;
  std::vector<std::string> dimensions;
  std::vector<std::string> shapes;
};

/// --threads, --cpu-level and --simulate.
struct ExecutionOptions {
  void addCpuTo(CLI::App &command);
  void addSimulationTo(CLI::App &command);

  std::vector<Tensor> run(const CompiledLibrary &library, std::span<const Tensor> inputs,
                          const CompiledModel::Observer &observer = {}) const;

  ModelOptions model;
  std::optional<std::string> simulatedArchitecture;
  std::string threadOrder = "both";
  Path accessReport;
};

/// Refuses a value of the option that is negative, infinite or NaN.
void requireNonNegative(std::string_view option, double value);

} // namespace modelc
