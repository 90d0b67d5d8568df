#include "fusion/nested_concats.h"

#include <ranges>

namespace modelc {

std::unordered_map<Value, Nesting> findNestedConcats(const std::vector<Node> &primitives,
                                                     const std::unordered_set<Value> &pinned,
                                                     size_t mostParts) {
  // A measured size may still be unknown when the first part is stored.
  std::unordered_map<Value, size_t> axes;
  for (const Node &node : primitives)
    if (node.as<Concat>() && node.inputs.size() <= mostParts && !pinned.contains(node.outputs[0]) &&
        !node.outputs[0].hasMeasuredShape())
      axes[node.outputs[0]] = node.as<Concat>()->axis;

  std::unordered_map<Value, Nesting> nestings;
  for (const Node &node : primitives | std::views::reverse) {
    if (!node.as<Concat>() || !axes.contains(node.outputs[0]))
      continue;
    const size_t axis = axes[node.outputs[0]];
    const auto outer = nestings.find(node.outputs[0]);
    Nesting place = outer == nestings.end() ? Nesting{node.outputs[0], 0} : outer->second;
    for (const Value &part : node.inputs) {
      if (const auto inner = axes.find(part); inner != axes.end() && inner->second == axis)
        nestings.emplace(part, place);
      place.start = place.start + part.shape()[axis];
    }
  }
  return nestings;
}

} // namespace modelc
