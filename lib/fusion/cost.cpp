#include "fusion/cost.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/overloaded.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

Expr bytesOf(const Values &values) {
  Expr bytes = 0;
  for (const Value &value : values)
    if (!value.isToken())
      bytes = bytes + value.bytes();
  return bytes;
}

Expr bytesStored(const Stores &stores, const Expr &points) {
  Expr bytes = 0;
  for (const Store &store : stores)
    bytes = bytes + points * byteSize(store.buffer.dtype());
  return bytes;
}

Expr trafficOf(const FusedKernel &kernel) {
  const auto ofProduct = [](const Product &product) {
    return bytesStored(product.epilogue, pointCount(product.axes));
  };
  const Overloaded stored{
      [](const Loops &loops) {
        return bytesStored(loops.stores, pointCount(loops.axes)) +
               bytesStored(loops.innerStores, pointCount(concat(loops.axes, loops.reduced)));
      },
      ofProduct,
      [](const Trees &trees) { return bytesStored(trees.epilogue, pointCount(trees.axes)); },
      [&](const Attention &attention) { return ofProduct(attention.output); },
      [&](const Chain &chain) { return ofProduct(chain.depthwise); },
      [&](const Siblings &siblings) {
        return std::ranges::fold_left(siblings.products | std::views::transform(ofProduct), Expr(0),
                                      std::plus());
      },
      [](const Sequence &sequence) { return bytesOf(buffersOf(sequence.allStores())); }};
  return bytesOf(kernel.reads()) + std::visit(stored, kernel.work);
}

} // namespace

Expr flopsOf(const Node &node) {
  if (const std::vector<Node> *body = bodyOf(node)) {
    Expr flops = 0;
    for (const Node &inner : *body)
      flops = flops + flopsOf(inner);
    return flops;
  }
  const Expr operations = countOperations(expressionsOf(node.operation));
  const auto ofProduct = [](const MatMul &matMul) {
    return pointCount(concat(matMul.axes, matMul.reduced)) * 2;
  };
  return std::visit(Overloaded{[&](const Map &map) { return pointCount(map.axes) * operations; },
                               [&](const Reduce &r) {
                                 return pointCount(concat(r.axes, r.reduced)) * operations;
                               },
                               ofProduct,
                               [&](const Conv &conv) { return ofProduct(conv.asMatMul()); },
                               [](const TreeEnsemble &trees) { return trees.flops(); },
                               [](const auto &) { return Expr(0); }},
                    node.operation);
}

Expr trafficOf(const std::vector<Node> &nodes) {
  Expr bytes = 0;
  for (const Node &node : nodes) {
    if (const std::vector<Node> *body = bodyOf(node))
      bytes = bytes + trafficOf(*body);
    else if (!node.as<Measure>() && !node.as<Extern>())
      bytes = bytes + bytesOf(concat(valuesRead(node), node.outputs));
  }
  return bytes;
}

Expr trafficOf(const FusedNodes &nodes) {
  Expr bytes = 0;
  for (const FusedNode &node : nodes)
    bytes =
        bytes + std::visit(Overloaded{[](const FusedKernel &kernel) { return trafficOf(kernel); },
                                      [](const FusedControl &c) { return trafficOf(c.body); }},
                           node);
  return bytes;
}

} // namespace modelc
