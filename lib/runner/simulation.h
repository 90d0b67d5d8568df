// Runs a CUDA library without a GPU, on the simulator, for --simulate.
#pragma once

#include "cuda/simulator/simulator.h"
#include "runner/compiled_model.h"

namespace modelc {

struct SimulationOptions {
  /// Empty: that of architectureToSimulate.
  std::string architecture;
  /// The model runs once in each, and must give the same bits every time.
  std::vector<cuda::ThreadOrder> orders = {cuda::ThreadOrder::Forward, cuda::ThreadOrder::Reverse};
  /// Where to write, as JSON, each kernel's coalescing and bank conflicts; empty for nowhere.
  Path accessReport;
};

/// One that the library has code for: sm_80 if that is among them, and otherwise the newest.
std::string architectureToSimulate(const CompiledLibrary &library);

/// Runs NAME.so with the CUDA simulator as its driver, and the kernels of the NAME.cu beside it.
std::vector<Tensor> runSimulated(const CompiledLibrary &library, std::span<const Tensor> inputs,
                                 const SimulationOptions &options = {}, ModelOptions model = {},
                                 const CompiledModel::Observer &observer = {});

} // namespace modelc
