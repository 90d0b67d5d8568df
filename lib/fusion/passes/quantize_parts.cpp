#include "fusion/fuse.h"
#include "fusion/passes/kernel_pass.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// Whether the Map turns each float of `tensor` into a byte, wherever that lies.
bool quantizes(const Map &map, const Value &tensor) {
  const Expr element = tensor(indicesAlong(map.axes));
  const Expr rest = substitute(map.value, {element}, {variable("element", tensor.dtype())});
  return isFloat(tensor.dtype()) && isInteger(map.value.dtype()) &&
         byteSize(map.value.dtype()) == 1 && !dependsOnAny(rest, map.axes) &&
         !std::ranges::contains(loadedValues({rest}), tensor);
}

/// A quantization of each part, and then their Concat.
std::vector<Node> inOtherOrder(const Node &joining, const Node &quantizing) {
  const Map &map = *quantizing.as<Map>();
  const Expr element = joining.outputs[0](indicesAlong(map.axes));
  std::vector<Node> nodes;
  Values parts;
  for (const Value &part : joining.inputs) {
    const Exprs axes = makeAxes("i", part.shape());
    const Map own{axes, substitute(map.value, {element}, {part(indicesAlong(axes))})};
    parts.emplace_back(part.name() + ".quantized", map.value.dtype(), part.shape());
    nodes.push_back({own, loadedValues({own.value}), {parts.back()}, quantizing.origins});
  }
  nodes.push_back({joining.operation, parts, quantizing.outputs, joining.origins});
  return nodes;
}

} // namespace

/// Quantizes the parts of a Concat instead of its result, so that the kernels which compute them
/// store bytes. Leaves a Concat alone if anything else reads it.
bool quantizeParts(FusedProgram &program, const PassTarget &) {
  const std::unordered_set<Value> pinned = pinnedValues(program);
  std::unordered_map<Value, int> readers;
  std::unordered_map<Value, const Node *> concats;
  for (const Node &node : program.primitives) {
    for (const Value &value : valuesRead(node))
      ++readers[value];
    if (node.as<Concat>() && !pinned.contains(node.outputs[0]))
      concats.emplace(node.outputs[0], &node);
  }

  std::unordered_map<const Node *, std::vector<Node>> replacements;
  for (const Node &node : program.primitives) {
    const Map *map = node.as<Map>();
    for (const Value &input : map ? node.inputs : Values{}) {
      if (concats.contains(input) && readers[input] == 1 && input.shape() == extentsOf(map->axes) &&
          quantizes(*map, input)) {
        replacements[&node] = inOtherOrder(*concats[input], node);
        replacements[concats[input]] = {};
      }
    }
  }
  if (replacements.empty())
    return false;
  std::vector<Node> primitives;
  for (Node &node : program.primitives) {
    if (const auto found = replacements.find(&node); found != replacements.end())
      primitives = concat(std::move(primitives), found->second);
    else
      primitives.push_back(std::move(node));
  }
  program.primitives = std::move(primitives);
  return true;
}

} // namespace modelc
