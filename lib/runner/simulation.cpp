#include "runner/simulation.h"

#include "cuda/simulator/architecture.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

Path findKernelSource(const CompiledLibrary &library) {
  if (!library.usesGpu())
    throw usageError("{}: there are no GPU kernels to simulate", library.path().string())
        .withNote("leave out --simulate, or compile the model with --target=cuda");
  Path source = Path(library.path()).replace_extension(".cu");
  if (!std::filesystem::exists(source))
    throw usageError("{}: simulating needs the kernels' source, {}", library.path().string(),
                     source.string())
        .withNote("'modelc compile' writes it beside the library");
  return source;
}

std::string toJson(const cuda::AccessReports &reports) {
  const auto share = [](const cuda::SectorUse &use) {
    return use.touchedBytes == 0 ? nlohmann::json() : nlohmann::json(use.share());
  };
  nlohmann::json json = nlohmann::json::object();
  for (const auto &[kernel, report] : reports)
    json[kernel] = {{"load_sector_use", share(report.loads)},
                    {"main_loop_sector_use", share(report.mainLoopLoads)},
                    {"store_sector_use", share(report.stores)},
                    {"worst_bank_conflict", report.worstBankConflict}};
  return json.dump(1) + "\n";
}

} // namespace

std::string architectureToSimulate(const CompiledLibrary &library) {
  constexpr int usual = 80;
  const std::set<int> numbers =
      cuda::simulation::architecturesIn(MappedFile(library.path(), ErrorKind::Model).text());
  return fmt::format("sm_{}",
                     numbers.empty() || numbers.contains(usual) ? usual : *numbers.rbegin());
}

std::vector<Tensor> runSimulated(const CompiledLibrary &library, std::span<const Tensor> inputs,
                                 const SimulationOptions &options, ModelOptions model,
                                 const CompiledModel::Observer &observer) {
  cuda::Simulator simulator(findKernelSource(library),
                            {.architecture = options.architecture.empty()
                                                 ? architectureToSimulate(library)
                                                 : options.architecture,
                             .tracesAccesses = !options.accessReport.empty()});
  model.simulated = true;
  std::vector<Tensor> previous;
  for (const cuda::ThreadOrder order : options.orders) {
    simulator.setOrder(order);
    // Each order gets a fresh model, since values left in device memory could hide a race.
    std::vector<Tensor> outputs = CompiledModel(library, model).run(inputs, observer);
    for (const auto &[port, before, after] : std::views::zip(library.outputs(), previous, outputs))
      if (!std::ranges::equal(before.bytes(), after.bytes()))
        throw internalError(
            fmt::format("{}: a kernel has a race: output '{}' depends on the order of GPU threads",
                        library.path().string(), port.name));
    previous = std::move(outputs);
  }
  if (!options.accessReport.empty())
    writeFile(options.accessReport, toJson(simulator.accessReports()));
  return previous;
}

} // namespace modelc
