#include "partition/islands.h"

#include "fusion/cost.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/typical.h"

#include <boost/pending/disjoint_sets.hpp>

#include <algorithm>
#include <unordered_set>

namespace modelc {
namespace {

/// A copy waits for the stream, and then moves at the speed of PCIe from pageable memory.
constexpr double secondsPerCopy = 10e-6;
constexpr double copiedBytesPerSecond = 10e9;
/// What one core sustains on a mix of operators.
constexpr double hostFlopsPerSecond = 20e9;

bool hasLoop(const Node &node) {
  const std::vector<Node> *body = bodyOf(node);
  return node.as<Loop>() || (body && std::ranges::any_of(*body, hasLoop));
}

struct Piece {
  std::vector<size_t> nodes;
  std::unordered_set<Value> copied;
  /// The caller may keep an input or an output on the GPU.
  bool touchesPort = false;

  bool isCheapIsland(const Graph &graph) const {
    if (touchesPort || copied.empty())
      return false;
    double saving = 0;
    for (const Value &value : copied)
      saving += secondsPerCopy + (typicalValue(value.bytes()) / copiedBytesPerSecond);
    for (const size_t node : nodes) {
      if (hasLoop(graph.nodes[node]))
        return false;
      saving -= typicalValue(flopsOf(graph.nodes[node])) / hostFlopsPerSecond;
    }
    return saving > 0;
  }
};

} // namespace

std::vector<std::vector<size_t>> findCheapIslands(const Graph &graph,
                                                  const std::vector<bool> &isOnGpu) {
  std::unordered_map<Value, size_t> producers;
  std::vector<Values> reads;
  boost::disjoint_sets_with_storage<> connected(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    Values &read = reads.emplace_back(valuesRead(graph.nodes[i]));
    std::erase_if(read, [](const Value &value) { return value.constant() || value.isToken(); });
    for (const Value &value : read)
      if (isOnGpu[i] && producers.contains(value) && isOnGpu[producers[value]])
        connected.union_set(i, producers[value]);
    for (const Value &output : graph.nodes[i].outputs)
      producers[output] = i;
  }

  std::map<size_t, Piece> pieces;
  const auto pieceOf = [&](size_t node) -> Piece & { return pieces[connected.find_set(node)]; };
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (isOnGpu[i])
      pieceOf(i).nodes.push_back(i);
    for (const Value &value : reads[i]) {
      const auto producer = producers.find(value);
      if (producer == producers.end() && isOnGpu[i])
        pieceOf(i).touchesPort = true;
      else if (producer != producers.end() && isOnGpu[producer->second] != isOnGpu[i])
        pieceOf(isOnGpu[i] ? i : producer->second).copied.insert(value);
    }
  }
  for (const Value &output : graph.outputs) {
    if (const size_t node = producers.at(output); isOnGpu[node] && output.hasMeasuredShape())
      pieceOf(node).copied.insert(output); // Such an output is always returned on the host.
    else if (isOnGpu[node])
      pieceOf(node).touchesPort = true;
  }

  std::vector<std::vector<size_t>> islands;
  for (auto &[root, piece] : pieces)
    if (piece.isCheapIsland(graph))
      islands.push_back(std::move(piece.nodes));
  return islands;
}

} // namespace modelc
