#include "runtime/cuda/cuda_graphs.h"

namespace modelc::runtime {
namespace {

using enum LaunchList::Likeness;

/// Building a graph costs several times as much as its launches. So that ever-changing kernels do
/// not pay that on every run, a full cache only gives up the last graph of a sequence of kernels
/// when it has been idle for this many runs.
constexpr int64_t runsUntilStale = 1024;

} // namespace

class GraphCache::Graph : public HeapAllocated {
public:
  explicit Graph(const CudaDevice &device) : device(device), driver(device.driver()) {}

  /// The driver lets a launch that is under way finish.
  ~Graph() {
    if (executable)
      driver.cuGraphExecDestroy(executable);
    if (graph)
      driver.cuGraphDestroy(graph);
  }

  bool build(const LaunchList &given) {
    if (launches.allocate(given.wordCount(), nullptr) != MODELC_OK ||
        nodes.allocate(given.size(), nullptr) != MODELC_OK || driver.cuGraphCreate(&graph, 0) != 0)
      return false;
    launches.assign(given);
    void *parameters[LaunchList::mostArguments];
    CudaGraphNode *node = nodes.data();
    for (const auto *launch = given.begin(); launch != given.end();
         launch = launch->next(), ++node) {
      const CudaKernelNode description = launch->describe(device, parameters);
      if (!add(node, description, launch == given.begin()))
        return false;
    }
    return driver.cuGraphInstantiateWithFlags(&executable, graph, 0) == 0;
  }

  /// Passes on the grids and arguments that have changed, such as the caller's pointers. Earlier
  /// launches of the graph keep theirs.
  bool update(const LaunchList &given) {
    void *parameters[LaunchList::mostArguments];
    const CudaGraphNode *node = nodes.data();
    for (const auto *launch = given.begin(), *old = launches.begin(); launch != given.end();
         launch = launch->next(), old = old->next(), ++node) {
      if (launch->equals(*old))
        continue;
      const CudaKernelNode description = launch->describe(device, parameters);
      if (driver.cuGraphExecKernelNodeSetParams_v2(executable, *node, &description) != 0)
        return false;
    }
    launches.assign(given);
    return true;
  }

  LaunchList launches;
  CudaGraphExecutable executable = nullptr;
  int64_t lastUse = 0;

private:
  /// Unless it is the first, the node follows the one before it in the array.
  bool add(CudaGraphNode *node, const CudaKernelNode &description, bool isFirst) {
    const bool follows = !isFirst && !device.launchesEarly();
    if (driver.cuGraphAddKernelNode_v2(node, graph, follows ? node - 1 : nullptr, follows ? 1 : 0,
                                       &description) != 0)
      return false;
    return isFirst || follows ||
           driver.cuGraphAddDependencies_v2(graph, node - 1, node, &cudaProgrammaticEdge, 1) == 0;
  }

  const CudaDevice &device;
  const CudaDriver &driver;
  /// Kept because updating the executable graph takes this graph's node handles.
  CudaGraph graph = nullptr;
  Array<CudaGraphNode> nodes;
};

GraphCache::Graph **GraphCache::closestTo(const LaunchList &launches,
                                          LaunchList::Likeness &likeness) {
  Graph **closest = nullptr;
  likeness = None;
  for (Graph *&graph : graphs) {
    const LaunchList::Likeness own = graph ? graph->launches.likenessTo(launches) : None;
    // Of equals the last wins, so the earlier parts of a very long loop keep their graphs.
    if (own > likeness || (closest && own == likeness && graph->lastUse <= (*closest)->lastUse)) {
      closest = &graph;
      likeness = own;
    }
  }
  return closest;
}

GraphCache::Graph **GraphCache::emptySlot() {
  for (Graph *&graph : graphs)
    if (!graph)
      return &graph;
  return nullptr;
}

GraphCache::Graph **GraphCache::slotToSpare() {
  Graph **oldest = nullptr;
  for (Graph *&graph : graphs) {
    bool isSpare = now - graph->lastUse > runsUntilStale;
    for (const Graph *other : graphs)
      isSpare = isSpare || (other != graph && other->launches.likenessTo(graph->launches) != None);
    if (isSpare && (!oldest || graph->lastUse < (*oldest)->lastUse))
      oldest = &graph;
  }
  return oldest;
}

bool GraphCache::recurs(const LaunchList &launches) {
  const uint64_t hash = launches.hashOfGrids();
  for (const uint64_t recent : recentGrids)
    if (recent == hash)
      return true;
  recentGrids[recentCount++ % capacity] = hash;
  return false;
}

GraphCache::Graph *GraphCache::build(Graph *&slot, const LaunchList &launches) {
  delete slot;
  slot = new Graph(device);
  if (slot && !slot->build(launches)) {
    delete slot;
    slot = nullptr;
  }
  return slot;
}

GraphCache::Graph *GraphCache::findOrBuild(const LaunchList &launches) {
  LaunchList::Likeness likeness = None;
  Graph **closest = closestTo(launches, likeness);
  if (likeness == Arguments)
    return *closest;
  // A graph that this run has used is another part of the same loop, and will be needed again.
  const bool deservesOwn =
      (likeness < Grids && recurs(launches)) || !closest || (*closest)->lastUse == now;
  if (Graph **slot = emptySlot(); slot && deservesOwn)
    return build(*slot, launches);
  if (closest)
    return (*closest)->update(launches) ? *closest : build(*closest, launches);
  Graph **slot = slotToSpare();
  return slot ? build(*slot, launches) : nullptr;
}

bool GraphCache::replay(const LaunchList &launches, CudaStream stream) {
  const CudaDriver &driver = device.driver();
  // A caller that is capturing a graph of its own can take kernels into it, but not a graph.
  int isCapturing = 0;
  if (!driver.hasGraphs || driver.cuStreamIsCapturing(stream, &isCapturing) != 0 || isCapturing)
    return false;
  Graph *graph = findOrBuild(launches);
  if (!graph)
    return false;
  graph->lastUse = now;
  return driver.cuGraphLaunch(graph->executable, stream) == 0;
}

void GraphCache::clear() {
  for (Graph *&graph : graphs) {
    delete graph;
    graph = nullptr;
  }
}

} // namespace modelc::runtime
