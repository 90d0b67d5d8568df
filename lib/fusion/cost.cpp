#include "fusion/cost.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/overloaded.h"

namespace modelc {
namespace {

Expr bytesOf(const Values &values) {
  Expr bytes = 0;
  for (const Value &value : values)
    if (!value.isToken())
      bytes = bytes + value.bytes();
  return bytes;
}

Expr pointsOf(const Exprs &axes, const Exprs &reduced = {}) {
  return product(extentsOf(concat(axes, reduced)));
}

Expr trafficOf(const FusedKernel &kernel) {
  Expr bytes = bytesOf(loadedValues(kernel.expressions()));
  for (const Store &store : kernel.stores)
    bytes = bytes + pointsOf(kernel.axes) * byteSize(store.buffer.dtype());
  for (const Store &store : kernel.sweptStores)
    bytes = bytes + pointsOf(kernel.axes, kernel.reduced) * byteSize(store.buffer.dtype());
  return bytes;
}

} // namespace

int64_t estimate(const Expr &size, int64_t assumedExtent) {
  Substitution values;
  for (const Expr &symbol : collect({size}, Op::Symbol))
    values[symbol] = clamp(assumedExtent, symbol.bounds().min, symbol.bounds().max);
  return substitute(size, values).asInteger().value_or(Interval::limit);
}

Expr flopsOf(const Node &node) {
  if (const std::vector<Node> *body = bodyOf(node)) {
    Expr flops = 0;
    for (const Node &inner : *body)
      flops = flops + flopsOf(inner);
    return flops;
  }
  const Expr operations = countOperations(expressionsOf(node.operation));
  const auto ofProduct = [](const MatMul &matMul) {
    return pointsOf(matMul.axes, matMul.reduced) * 2;
  };
  return std::visit(
      Overloaded{[&](const Map &map) { return pointsOf(map.axes) * operations; },
                 [&](const Reduce &r) { return pointsOf(r.axes, r.reduced) * operations; },
                 ofProduct, [&](const Conv &conv) { return ofProduct(conv.asMatMul()); },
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

Expr trafficOf(const std::vector<FusedStep> &steps) {
  Expr bytes = 0;
  for (const FusedStep &step : steps)
    bytes =
        bytes + std::visit(Overloaded{[](const FusedKernel &kernel) { return trafficOf(kernel); },
                                      [](const FusedControl &c) { return trafficOf(c.body); }},
                           step);
  return bytes;
}

} // namespace modelc
