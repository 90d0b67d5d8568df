// Caches a CUDA graph for each sequence of launches that a context makes, since replaying a graph
// costs less than launching its kernels one by one.
#pragma once

#include "runtime/cuda/cuda_launches.h"

namespace modelc::runtime {

/// A graph serves any launches of its kernels, once the nodes that differ have been updated. Grids
/// that recur get a graph of their own while there is room, so that they need no updates. Every
/// method needs the CUDA context to be current.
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
  /// The slot of the graph that is cheapest to update for them. Null if none has their kernels.
  Graph **closestTo(const LaunchList &launches, LaunchList::Likeness &likeness);
  Graph **emptySlot();
  /// That of a graph which another can stand in for, or which has long been idle. May be null.
  Graph **slotToSpare();
  /// Whether such grids have been seen lately. Remembers these.
  bool recurs(const LaunchList &launches);
  Graph *build(Graph *&slot, const LaunchList &launches);

  const CudaDevice &device;
  Graph *graphs[capacity] = {};
  /// A ring of the hashes of grids that had no graph of their own.
  uint64_t recentGrids[capacity] = {};
  int64_t recentCount = 0;
  int64_t now = 0;
};

} // namespace modelc::runtime
