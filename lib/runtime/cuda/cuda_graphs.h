#pragma once

#include "runtime/cuda/cuda_launches.h"

namespace modelc::runtime {

/// CUDA graphs for the runs of launches that a context has made, found by their kernels and grids.
/// All of it needs the device's context to be current.
class GraphCache : Immovable {
public:
  explicit GraphCache(const CudaDevice &device) : device(device) {}

  /// Makes the launches as one graph. False, with none of them made, if that cannot be done.
  bool replay(const LaunchList &launches, CudaStream stream);
  /// Counts one more run of the model.
  void age() { ++now; }
  void clear();

private:
  class Graph;
  static constexpr int capacity = 32;

  Graph *findOrBuild(const LaunchList &launches);

  const CudaDevice &device;
  Graph *graphs[capacity] = {};
  int64_t now = 0;
};

} // namespace modelc::runtime
