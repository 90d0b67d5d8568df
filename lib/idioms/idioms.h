// Rewrites chains of operators whose exporter means something other than what ONNX defines for each
// alone. Unlike the passes, these change a model's results, so the interpreter applies them too.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// Applies all of those below, in subgraphs too. Each returns whether it changed anything.
bool applyIdioms(Graph &graph);

/// Computes in float32 from the square of a float16 up to the root that undoes it, as in a
/// spelled-out LayerNorm or RMSNorm. The square of anything above 256 would be infinite otherwise.
bool widenSquares(Graph &graph);

/// If a MaxUnpool's indices come from a MaxPool, reads them as positions in that pool's input,
/// which may be larger than the part that the windows cover.
bool unpoolIntoPooledImage(Graph &graph);

/// For each tensor that holds a MaxPool's indices, or a copy of them, the shape of the pool's
/// input.
using PooledImages = std::unordered_map<Value, Shape>;
PooledImages findPooledImages(Graph &graph);

/// Calls `action` on the graph's list of composites, and then on that of each subgraph.
void forEachNodeList(std::vector<Node> &nodes,
                     const std::function<void(std::vector<Node> &)> &action);

} // namespace modelc
