#include "passes/forwarding.h"
#include "passes/passes.h"

namespace modelc {
namespace {

/// Keeps the pass linear in time. A longer chain costs little, since its readers see it as a view.
constexpr int longestChain = 16;

} // namespace

bool cancelTransposes(Graph &graph) {
  std::unordered_map<Value, const Map *> transposes;
  return forwardResults(graph, [&](const Node &node) {
    const Map *map = operationName(node) == "Transpose" ? soleMapOf(node) : nullptr;
    if (!map)
      return Values{};
    transposes[node.outputs[0]] = map;
    Expr element = map->value;
    for (int length = 0; length < longestChain && element.op() == Op::Load; ++length) {
      if (isCopyOf(element.source(), *map, element))
        return Values{element.source()};
      const auto earlier = transposes.find(element.source());
      if (earlier == transposes.end())
        break;
      element = earlier->second->at(indicesOf(element));
    }
    return Values{};
  });
}

} // namespace modelc
