// Caches a CUDA graph for each sequence of launches that a context makes, since replaying a graph
// costs less than launching its kernels one by one.
#pragma once

#include "runtime/cuda/cuda_launches.h"

namespace modelc::runtime {

/// Graphs are found by their kernels and grids. Every method needs the CUDA context to be current.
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
