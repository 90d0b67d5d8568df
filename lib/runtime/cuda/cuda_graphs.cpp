#include "runtime/cuda/cuda_graphs.h"

namespace modelc::runtime {
namespace {

/// Building a graph costs several times as much as its launches. So that ever-changing shapes do
/// not pay that on every run, a full cache only gives up a graph that has been idle for this many
/// runs.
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
      const bool isFirst = launch == given.begin();
      if (driver.cuGraphAddKernelNode_v2(node, graph, isFirst ? nullptr : node - 1, isFirst ? 0 : 1,
                                         &description) != 0)
        return false;
    }
    return driver.cuGraphInstantiateWithFlags(&executable, graph, 0) == 0;
  }

  /// Passes on the arguments that have changed, such as the caller's pointers. Earlier launches of
  /// the graph keep theirs.
  bool update(const LaunchList &given) {
    void *parameters[LaunchList::mostArguments];
    const CudaGraphNode *node = nodes.data();
    for (const auto *launch = given.begin(), *old = launches.begin(); launch != given.end();
         launch = launch->next(), old = old->next(), ++node) {
      if (launch->hasSameArguments(*old))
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
  const CudaDevice &device;
  const CudaDriver &driver;
  /// Kept because updating the executable graph takes this graph's node handles.
  CudaGraph graph = nullptr;
  Array<CudaGraphNode> nodes;
};

GraphCache::Graph *GraphCache::findOrBuild(const LaunchList &launches) {
  Graph **place = nullptr;
  for (Graph *&graph : graphs) {
    if (graph && graph->launches.hasSameShape(launches)) {
      if (graph->update(launches))
        return graph;
      place = &graph;
      break;
    }
    if (!graph || (!place && now - graph->lastUse > runsUntilStale))
      place = &graph;
  }
  if (!place)
    return nullptr;
  delete *place;
  *place = new Graph(device);
  if (*place && !(*place)->build(launches)) {
    delete *place;
    *place = nullptr;
  }
  return *place;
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
