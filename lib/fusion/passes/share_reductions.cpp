#include "fusion/fuse.h"
#include "fusion/passes/kernel_pass.h"

#include <algorithm>

namespace modelc {
namespace {

/// All that defines a Map or a Reduce of one result. Empty for any other primitive.
Exprs definitionOf(const Node &node) {
  if (const auto *map = node.as<Map>())
    return concat(map->axes, {map->value});
  const auto *reduce = node.as<Reduce>();
  if (!reduce || reduce->isRunning || node.outputs.size() > 1)
    return {};
  return concat(reduce->axes, reduce->reduced, expressionsOf(node.operation));
}

} // namespace

/// Keeps only the first of equal reductions, and of the Maps that then become equal. Operators that
/// differ may have such parts in common: products of one input each round it to int8. Other Maps
/// are left apart, since fusion computes them in place for less than it would cost to store one.
bool shareReductions(FusedProgram &program, const PassTarget &) {
  const std::unordered_set<Value> pinned = pinnedValues(program);
  std::unordered_map<Value, Value> replacements;
  // By the first tensor that they read.
  std::unordered_map<Value, std::vector<Node *>> candidates;
  for (Node &node : program.primitives) {
    const auto isReplaced = [&](const Value &input) { return replacements.contains(input); };
    const bool mayGo = node.as<Reduce>() || std::ranges::any_of(node.inputs, isReplaced);
    if (!replacements.empty())
      replaceInputs(node, replacements);
    if (node.inputs.empty() || !(node.as<Map>() || node.as<Reduce>()))
      continue;
    std::vector<Node *> &earlier = candidates[node.inputs[0]];
    const Exprs definition = mayGo ? definitionOf(node) : Exprs{};
    const auto twin = std::ranges::find_if(earlier, [&](const Node *other) {
      return !definition.empty() && other->operation.index() == node.operation.index() &&
             definitionOf(*other) == definition;
    });
    if (twin == earlier.end() || pinned.contains(node.outputs[0])) {
      earlier.push_back(&node);
      continue;
    }
    replacements[node.outputs[0]] = (*twin)->outputs[0];
    mergeOrigins((*twin)->origins, node.origins);
  }
  return std::erase_if(program.primitives, [&](const Node &node) {
           return !node.outputs.empty() && replacements.contains(node.outputs[0]);
         }) > 0;
}

} // namespace modelc
