// Graphs, and capturing them from a stream.
#include "cuda/simulator/driver.h"

#include <algorithm>
#include <ranges>

namespace modelc::cuda::simulation {
namespace {

template <class Objects>
auto &find(Objects &objects, typename Objects::key_type handle, const char *noun) {
  const auto found = objects.find(handle);
  if (found == objects.end())
    throw DriverError(Result::InvalidValue, "this is not a live {}", noun);
  return found->second;
}

} // namespace

void Driver::Context::submit(StreamHandle handle, WorkQueue::Work work) {
  const auto capture = captures.find(handle);
  if (capture == captures.end())
    return queue.enqueue(stream(handle), std::move(work));
  if (capture->second.isInvalidated)
    throw DriverError(Result::CaptureInvalidated, "an earlier error has spoilt the capture");
  Graph &graph = capture->second.graph;
  std::vector<NodeHandle> previous;
  if (!graph.empty())
    previous = {graph.back().handle};
  graph.push_back({reinterpret_cast<NodeHandle>(graph.size() + 1), previous, std::move(work)});
}

void Driver::Context::refuseWhileCapturing(const char *action) {
  if (captures.empty())
    return;
  for (auto &[handle, capture] : captures)
    capture.isInvalidated = true;
  throw DriverError(Result::CaptureUnsupported, "{} is not allowed while a stream is capturing",
                    action);
}

void Driver::cuStreamBeginCapture_v2(StreamHandle stream, int /*mode*/) {
  Context &context = currentContext();
  if (context.stream(stream).kind == Stream::Kind::Default)
    throw DriverError(Result::CaptureUnsupported, "the default stream cannot capture");
  if (!context.captures.try_emplace(stream).second)
    throw DriverError(Result::IllegalState, "the stream is capturing already");
}

void Driver::cuStreamEndCapture(StreamHandle stream, GraphHandle *graph) {
  Context &context = currentContext();
  auto capture = context.captures.extract(stream);
  if (!capture)
    throw DriverError(Result::IllegalState, "the stream is not capturing");
  if (capture.mapped().isInvalidated)
    throw DriverError(Result::CaptureInvalidated, "an earlier error has spoilt the capture");
  cuGraphCreate(graph, 0);
  context.graphs[*graph] = std::move(capture.mapped().graph);
}

void Driver::cuStreamIsCapturing(StreamHandle stream, int *status) {
  constexpr int none = 0, active = 1, invalidated = 2;
  const Context &context = currentContext();
  context.stream(stream);
  output(status) = !context.captures.contains(stream)          ? none
                   : context.captures.at(stream).isInvalidated ? invalidated
                                                               : active;
}

void Driver::cuGraphCreate(GraphHandle *graph, unsigned flags) {
  Context &context = currentContext();
  require(flags == 0, "the flags must be 0");
  context.graphs[output(graph) = newHandle<GraphHandle>()] = {};
  ++counts.undestroyedGraphs;
}

void Driver::cuGraphDestroy(GraphHandle graph) {
  require(currentContext().graphs.erase(graph) == 1, "this is not a live graph");
  --counts.undestroyedGraphs;
}

void Driver::cuGraphAddKernelNode_v2(NodeHandle *node, GraphHandle graph,
                                     const NodeHandle *dependencies, size_t count,
                                     const KernelNode *description) {
  Graph &nodes = find(currentContext().graphs, graph, "graph");
  require(description != nullptr && (count == 0 || dependencies != nullptr), "a pointer is null");
  const std::vector<NodeHandle> earlier(dependencies, dependencies + count);
  for (const NodeHandle dependency : earlier)
    require(std::ranges::contains(nodes | std::views::reverse, dependency, &Node::handle),
            "a dependency is not a node of this graph");
  Node added{.handle = newHandle<NodeHandle>(),
             .dependencies = earlier,
             .kernelWork = workOf(*description)};
  output(node) = added.handle;
  nodes.push_back(std::move(added));
}

void Driver::cuGraphAddDependencies_v2(GraphHandle graph, const NodeHandle *from,
                                       const NodeHandle *to, const Edge *edges, size_t count) {
  constexpr int firstWithDependentLaunch = 90;
  Graph &nodes = find(currentContext().graphs, graph, "graph");
  require(count == 0 || (from != nullptr && to != nullptr), "a pointer is null");
  for (size_t i = 0; i < count; ++i) {
    const auto earlier = std::ranges::find(nodes, from[i], &Node::handle);
    const auto later = std::ranges::find(nodes, to[i], &Node::handle);
    require(earlier != nodes.end() && later != nodes.end(), "a node is not of this graph");
    require(earlier < later, "a dependency on a later node is not simulated");
    require(!std::ranges::contains(later->dependencies, from[i]), "the dependency exists already");
    if (edges && edges[i] != Edge{}) {
      require(edges[i] == Edge{.fromPort = Edge::programmatic, .type = Edge::programmatic},
              "the edge is neither an ordinary nor a programmatic one");
      require(architecture.number >= firstWithDependentLaunch, "a programmatic edge needs sm_90");
      require(earlier->kernelWork && later->kernelWork, "a programmatic edge joins two kernels");
      later->startsEarly = true;
      ++counts.programmaticEdges;
    }
    later->dependencies.push_back(from[i]);
  }
}

void Driver::cuGraphInstantiateWithFlags(ExecutableHandle *executable, GraphHandle graph,
                                         unsigned long long flags) {
  Context &context = currentContext();
  require(flags == 0, "flags are not simulated");
  const Graph &nodes = find(context.graphs, graph, "graph");
  context.executables[output(executable) = newHandle<ExecutableHandle>()] = nodes;
  ++counts.graphsInstantiated;
  ++counts.undestroyedGraphs;
}

void Driver::cuGraphExecKernelNodeSetParams_v2(ExecutableHandle executable, NodeHandle node,
                                               const KernelNode *description) {
  Context &context = currentContext();
  Graph &nodes = find(context.executables, executable, "executable graph");
  const auto found = std::ranges::find(nodes, node, &Node::handle);
  require(found != nodes.end(), "the node is not from the graph that was instantiated");
  require(std::ranges::any_of(context.graphs | std::views::values,
                              [&](const Graph &graph) {
                                return std::ranges::contains(graph, node, &Node::handle);
                              }),
          "the node's graph has been destroyed");
  require(description != nullptr, "a pointer is null");
  found->kernelWork = workOf(*description);
  ++counts.nodeUpdates;
}

void Driver::cuGraphExecDestroy(ExecutableHandle executable) {
  require(currentContext().executables.erase(executable) == 1,
          "this is not a live executable graph");
  --counts.undestroyedGraphs;
}

void Driver::cuGraphLaunch(ExecutableHandle executable, StreamHandle stream) {
  Context &context = currentContext();
  const Graph &nodes = find(context.executables, executable, "executable graph");
  if (context.captures.contains(stream))
    context.refuseWhileCapturing("launching a graph");
  // The latest node that is ready goes first, so that a missing dependency shows.
  std::set<NodeHandle> done;
  while (done.size() < nodes.size()) {
    const Node &next = *std::ranges::find_if(nodes | std::views::reverse, [&](const Node &node) {
      return !done.contains(node.handle) &&
             std::ranges::all_of(node.dependencies,
                                 [&](NodeHandle earlier) { return done.contains(earlier); });
    });
    context.submit(stream, next.kernelWork ? next.kernelWork(next.startsEarly) : next.work);
    done.insert(next.handle);
  }
  ++counts.graphLaunches;
}

} // namespace modelc::cuda::simulation
