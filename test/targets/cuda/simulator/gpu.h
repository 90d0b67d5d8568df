// A fixture for the simulator's tests, which launches kernels on a simulated GPU through the driver
// API.
#pragma once

#include "cuda/simulator/driver_api.h"
#include "cuda/simulator/shared_library.h"
#include "cuda/simulator/simulator.h"

#include <catch2/catch_test_macros.hpp>

#include <string>
#include <vector>

namespace modelc::cuda::simulation {

/// The driver's functions, found the way a compiled model finds them.
struct Cuda {
  SharedLibrary library = openLibrary("libcuda.so.1");

  // NOLINTBEGIN(bugprone-macro-parentheses)
#define MODELC_LOAD(name, parameters, arguments)                                                   \
  Result(*name) parameters = reinterpret_cast<decltype(name)>(dlsym(library.get(), #name));
  MODELC_DRIVER_FUNCTIONS(MODELC_LOAD)
#undef MODELC_LOAD
  // NOLINTEND(bugprone-macro-parentheses)

  /// "ok" for success, else "CUDA_ERROR_NAME: diagnosis".
  std::string describe(Result result) const;
  /// Fails the test on an error.
  void require(Result result) const { REQUIRE(describe(result) == "ok"); }
};

/// A .cu file in a temporary folder: the prelude, then the given kernels.
class Source {
public:
  explicit Source(std::string_view kernels);
  Path path() const { return folder / "model.cu"; }

private:
  TemporaryDirectory folder;
};

/// The text of kernels.cu.
std::string_view testKernels();

/// A simulator with a current context, a loaded module and a stream.
class Gpu {
  Source source;

public:
  explicit Gpu(std::string_view kernels = testKernels(), const SimulatorOptions &options = {});

  /// Swaps the context for a fresh one, which has no fault and no allocations.
  void reset();

  template <class T> DeviceAddress allocate(size_t count) const {
    DeviceAddress address = 0;
    cuda.require(cuda.cuMemAlloc_v2(&address, count * sizeof(T)));
    return address;
  }

  template <class T> DeviceAddress upload(const std::vector<T> &values) const {
    const DeviceAddress address = allocate<T>(values.size());
    cuda.require(
        cuda.cuMemcpyHtoDAsync_v2(address, values.data(), values.size() * sizeof(T), stream));
    cuda.require(cuda.cuStreamSynchronize(stream));
    return address;
  }

  template <class T> std::vector<T> download(DeviceAddress address, size_t count) const {
    std::vector<T> values(count);
    cuda.require(cuda.cuMemcpyDtoHAsync_v2(values.data(), address, count * sizeof(T), stream));
    cuda.require(cuda.cuStreamSynchronize(stream));
    return values;
  }

  Result launch(const char *kernel, unsigned blocks, unsigned threads,
                std::vector<unsigned long long> arguments) const;

  /// Launches, which must succeed, and describes the outcome of waiting.
  std::string run(const char *kernel, unsigned blocks, unsigned threads,
                  std::vector<unsigned long long> arguments) const;

  Simulator simulator;
  Cuda cuda;
  ContextHandle context = nullptr;
  ModuleHandle module = nullptr;
  StreamHandle stream = nullptr;

private:
  void open();
};

} // namespace modelc::cuda::simulation
