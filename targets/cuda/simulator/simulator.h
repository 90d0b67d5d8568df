// The CUDA simulator's interface. It runs a compiled model's GPU kernels on the CPU, and checks
// them for bad accesses and races.
#pragma once

#include "support/files.h"

#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace modelc::cuda {

/// The order in which blocks, and the threads of each block, take their turns. A kernel without
/// races gives the same bits in both.
enum class ThreadOrder : uint8_t { Forward, Reverse };

struct SimulatorOptions {
  /// The GPU to act as.
  std::string architecture = "sm_80";
  ThreadOrder order = ThreadOrder::Forward;
  /// Whether to fill in accessReports().
  bool tracesAccesses = false;
};

/// Measures coalescing: the bytes that a warp's instructions use, out of the 32-byte sectors that
/// they touch.
struct SectorUse {
  int64_t usedBytes = 0;
  int64_t touchedBytes = 0;

  double share() const {
    return touchedBytes == 0 ? 1
                             : static_cast<double>(usedBytes) / static_cast<double>(touchedBytes);
  }
};

/// A kernel's memory access pattern, in the first, middle and last blocks of its first launch.
struct AccessReport {
  SectorUse loads;
  SectorUse stores;
  /// The loads that come before a warp's last use of the tensor cores.
  SectorUse mainLoopLoads;
  /// The worst bank conflict in shared memory: n for an n-way conflict, and 1 for none.
  int worstBankConflict = 1;
};
using AccessReports = std::map<std::string, AccessReport>;

/// What the driver has been asked to do so far.
struct SimulatorStatistics {
  /// Of single kernels, and of graphs.
  int64_t launches = 0;
  int64_t graphLaunches = 0;
  /// Either way.
  int64_t kernelsRun = 0;
  int64_t graphsInstantiated = 0;
  int64_t nodeUpdates = 0;
  int64_t programmaticEdges = 0;
  int64_t undestroyedGraphs = 0;
  int64_t synchronizations = 0;
  /// Between the GPU and host memory that is not pinned.
  int64_t pageableCopies = 0;
  /// Of device memory and of pinned host memory.
  int64_t allocations = 0;
  /// Those not given back by cuMemFree or cuMemFreeHost.
  int64_t unfreedAllocations = 0;
};

/// While one exists, dlopen("libcuda.so.1") finds a stand-in driver that runs kernels on the CPU,
/// and "libcublas.so.13" a stand-in cuBLAS.
/// Create it before the model that uses it, and destroy it after. Only one may exist at a time.
///
/// A kernel's fault is returned by the next call that waits, and cuGetErrorString explains it.
class Simulator {
public:
  /// Compiles `source`, a model's NAME.cu, with the host's C++ compiler. Its kernels stand in for
  /// those of whatever image cuModuleLoadData is given. An image that is not a fatbin is accepted
  /// unread, so a test needs no nvcc.
  explicit Simulator(const Path &source, const SimulatorOptions &options = {});
  Simulator(const Simulator &) = delete;
  Simulator &operator=(const Simulator &) = delete;
  ~Simulator();

  /// Its kernels stand in for the images that are loaded from now on.
  void useSource(const Path &source);
  /// Applies to kernels launched from now on.
  void setOrder(ThreadOrder order);

  SimulatorStatistics statistics() const;
  /// By kernel.
  AccessReports accessReports() const;

private:
  class Installation;
  std::unique_ptr<Installation> installation;
};

} // namespace modelc::cuda
