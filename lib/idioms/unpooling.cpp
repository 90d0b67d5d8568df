#include "idioms/idioms.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc {
namespace {

/// The tensor whose elements the node only moves or converts. Undefined if it does more.
Value sourceOfCopy(const Node &node) {
  const Map *map = soleMapOf(node);
  if (!map)
    return {};
  const Expr &element = map->value.op() == Op::Cast ? map->value.operand(0) : map->value;
  return element.op() == Op::Load ? element.source() : Value();
}

void countThrough(const Shape &image, Node &unpool) {
  std::vector<Node> &body = std::get<Composite>(unpool.operation).body;
  const auto node = std::ranges::find_if(body, [](const Node &n) { return n.as<Scatter>(); });
  if (node == body.end())
    return;
  auto &scatter = std::get<Scatter>(node->operation);
  const Value &indices = unpool.inputs[1];
  const std::string problem =
      fmt::format("node '{}' (MaxUnpool): an index in '{}' is out of range for the output",
                  printable(mainOrigin(unpool).name), printable(indices.name()));

  scatter.indices = unflatten(checked(indices(scatter.ordered), product(image), problem), image);
  for (size_t axis = 0; axis < image.size(); ++axis)
    scatter.indices[axis] = checked(scatter.indices[axis], node->outputs[0].shape()[axis], problem);
  node->inputs = concat({node->inputs[0]}, loadedValues(expressionsOf(scatter)));
}

} // namespace

PooledImages findPooledImages(Graph &graph) {
  PooledImages images;
  forEachNodeList(graph.nodes, [&](const std::vector<Node> &nodes) {
    for (const Node &node : nodes) {
      if (operationName(node) == "MaxPool" && node.outputs.size() > 1 && node.outputs[1].defined())
        images[node.outputs[1]] = node.inputs[0].shape();
      else if (const Value source = sourceOfCopy(node); images.contains(source))
        images[node.outputs[0]] = images.at(source);
    }
  });
  return images;
}

bool unpoolIntoPooledImage(Graph &graph) {
  const PooledImages images = findPooledImages(graph);
  bool changed = false;
  forEachNodeList(graph.nodes, [&](std::vector<Node> &nodes) {
    for (Node &node : nodes) {
      const auto image =
          operationName(node) == "MaxUnpool" ? images.find(node.inputs[1]) : images.end();
      if (image != images.end() && image->second.size() == node.inputs[0].rank()) {
        countThrough(image->second, node);
        changed = true;
      }
    }
  });
  return changed;
}

} // namespace modelc
