#include "passes/forwarding.h"
#include "passes/passes.h"

namespace modelc {

bool dropIdentities(Graph &graph) {
  return forwardResults(graph, [](const Node &node) {
    // x * 1 and x / 1 have a copy as their body too, but are left to simplifyAlgebra(). The whole
    // body is searched, since a Dropout may also compute a mask.
    if (node.inputs.empty() || operationName(node) == "Mul" || operationName(node) == "Div")
      return Values{};
    for (const Node &inner : *bodyOf(node))
      if (const auto *map = inner.as<Map>();
          map && inner.outputs[0] == node.outputs[0] && isCopyOf(node.inputs[0], *map, map->value))
        return Values{node.inputs[0]};
    return Values{};
  });
}

} // namespace modelc
