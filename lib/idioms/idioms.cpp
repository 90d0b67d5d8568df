#include "idioms/idioms.h"

namespace modelc {
namespace {

void forEachSubgraph(Node &node, const std::function<void(std::vector<Node> &)> &action) {
  if (auto *loop = std::get_if<Loop>(&node.operation))
    forEachNodeList(loop->body, action);
  else if (auto *composite = std::get_if<Composite>(&node.operation))
    for (Node &inner : composite->body)
      forEachSubgraph(inner, action);
}

} // namespace

void forEachNodeList(std::vector<Node> &nodes,
                     const std::function<void(std::vector<Node> &)> &action) {
  action(nodes);
  for (Node &node : nodes)
    forEachSubgraph(node, action);
}

bool applyIdioms(Graph &graph) {
  const bool widened = widenSquares(graph);
  return unpoolIntoPooledImage(graph) || widened;
}

} // namespace modelc
