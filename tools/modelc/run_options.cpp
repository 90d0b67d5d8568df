#include "run_options.h"

#include "runner/given_shapes.h"
#include "runner/seeded_inputs.h"
#include "runner/simulation.h"
#include "runner/tensor_files.h"
#include "runner/test_case.h"
#include "support/concat.h"

#include <CLI/CLI.hpp>
#include <spdlog/spdlog.h>

#include <cmath>

namespace modelc {
namespace {

/// What a bare --simulate stands for.
constexpr std::string_view anyArchitecture = "auto";

} // namespace

void InputOptions::addTo(CLI::App &command) {
  command.add_option("--input", files, "An input, as .npy or .pb; repeat it. Or several, by name")
      ->type_name("NAME=FILE|FILE.npz")
      ->allow_extra_args(false);
  command.add_option("--data", dataFolder, "A test_data_set_N folder, or a folder of those")
      ->type_name("DIR")
      ->excludes("--input");
}

void InputOptions::addDimensionsTo(CLI::App &command) {
  command.add_option("--dim", dimensions, "Size a dynamic dimension of seeded inputs (default 1)")
      ->type_name("NAME=N")
      ->allow_extra_args(false)
      ->excludes("--input", "--data");
  command.add_option("--shape", shapes, "The same by input; ? leaves an axis alone")
      ->type_name("INPUT=1x3x640x640")
      ->allow_extra_args(false)
      ->excludes("--input", "--data");
}

std::vector<Tensor> InputOptions::read(std::span<const std::string> names) const {
  if (dataFolder.empty())
    return readNamedInputs(files, names);
  const std::vector<Path> dataSets = dataSetsIn(dataFolder);
  if (dataSets.size() > 1)
    spdlog::info("using {}, the first of {} data sets", dataSets[0].string(), dataSets.size());
  return readTestData(dataSets.empty() ? Path(dataFolder) : dataSets[0], "input", names);
}

DimensionValues InputOptions::givenDimensions(const CompiledLibrary &library) const {
  return withShapes(parseDimensions(dimensions), shapes,
                    concat(library.inputs(), library.states()));
}

std::vector<Tensor> InputOptions::readOrMake(const CompiledLibrary &library) const {
  if (areGiven())
    return read(namesOf(library.inputs()));
  DimensionValues given = givenDimensions(library);
  std::erase_if(given, [&](const auto &dimension) {
    return hasDimension(library.states(), dimension.first) &&
           !hasDimension(library.inputs(), dimension.first);
  });
  std::vector<Tensor> inputs = seededInputs(library.inputs(), given);
  for (const auto &[name, value] : dimensionsOf(library.inputs(), inputs))
    if (!given.contains(name))
      spdlog::info("using {0}={1}; choose another size with --dim {0}=N", name, value);
  if (std::ranges::any_of(library.inputs(), &PortInfo::isString))
    spdlog::info("using empty strings; give real rows with --input to try the model's categories");
  return inputs;
}

void ExecutionOptions::addCpuTo(CLI::App &command) {
  command
      .add_option("--threads", model.threads, "CPU threads (default: all that the process may use)")
      ->type_name("N");
  command
      .add_option("--cpu-level", model.cpuLevel,
                  "Take this one of the library's CPU levels (default: the best that runs here)")
      ->type_name("NAME");
}

void ExecutionOptions::addSimulationTo(CLI::App &command) {
  command.add_flag(fmt::format("--simulate{{{}}}", anyArchitecture), simulatedArchitecture,
                   "Simulate a GPU; --simulate=sm_90 chooses which");
  command.add_option("--thread-order", threadOrder, "Simulate in one order only, in half the time")
      ->check(CLI::IsMember({"both", "forward", "reverse"}))
      ->needs("--simulate");
  command
      .add_option("--access-report", accessReport,
                  "Write each kernel's coalescing and bank conflicts, as JSON")
      ->type_name("FILE")
      ->needs("--simulate");
}

std::vector<Tensor> ExecutionOptions::run(const CompiledLibrary &library,
                                          std::span<const Tensor> inputs,
                                          const CompiledModel::Observer &observer) const {
  // A script that checks CUDA builds cannot know whether other back ends took all the work.
  const bool isBare = simulatedArchitecture == anyArchitecture;
  const bool hasNoGpuWork = (isBare || library.target() == "cuda") && !library.usesGpu();
  if (simulatedArchitecture && hasNoGpuWork)
    spdlog::warn("there is nothing to simulate: every partition runs on the CPU");
  if (!simulatedArchitecture || hasNoGpuWork)
    return CompiledModel(library, model).run(inputs, observer);
  SimulationOptions options = {.architecture = isBare ? architectureToSimulate(library)
                                                      : *simulatedArchitecture,
                               .accessReport = accessReport};
  if (threadOrder != "both")
    options.orders = {threadOrder == "forward" ? cuda::ThreadOrder::Forward
                                               : cuda::ThreadOrder::Reverse};
  spdlog::info("simulating an {} GPU", options.architecture);
  return runSimulated(library, inputs, options, model, observer);
}

void requireNonNegative(std::string_view option, double value) {
  if (!std::isfinite(value) || value < 0)
    throw usageError("{} must be a finite number, 0 or more, not {}", option, value);
}

} // namespace modelc
