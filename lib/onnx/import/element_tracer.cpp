#include "onnx/import/element_tracer.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/run_seed.h"
#include "ir/expr/shape.h"

namespace modelc {
namespace {

/// Enough for a shape, or for the pads of a tensor, at any realistic rank.
constexpr int64_t maxTracedElements = 16;

bool isWorthTracing(const Value &value) {
  return !isFloat(value.dtype()) && staticExtents(value.shape()) &&
         provably(value.size() <= maxTracedElements);
}

/// What a Map or the Concat of a list computes at a position.
std::optional<Expr> definition(const Node &node, Expr position) {
  const Value &result = node.outputs[0];
  if (const auto *map = node.as<Map>())
    return map->at(unflatten(position, result.shape()));
  if (result.rank() != 1)
    return std::nullopt;
  auto part = node.inputs.begin();
  for (; provably(position >= part->size()); ++part)
    position = position - part->size();
  return (*part)({position});
}

} // namespace

Expr elementAt(const Value &value, const Expr &position) {
  return value(unflatten(position, value.shape()));
}

void ElementTracer::trace(const Node &composite) {
  for (const Node &node : *bodyOf(composite)) {
    if (!(node.as<Map>() || node.as<Concat>()) || !isWorthTracing(node.outputs[0]))
      continue;
    const Value &result = node.outputs[0];
    Exprs elements;
    for (int64_t position = 0; !result.size().is(position); ++position) {
      const Expr own = elementAt(result, position);
      const Expr source = follow(definition(node, position).value_or(own));
      const bool isKnown = !source.readsMemory() && !dependsOn(source, runSeed());
      const bool isCopyOrKnown = source.op() == Op::Load || isKnown;
      elements.push_back(isCopyOrKnown && !source.checksIndices() ? source : own);
    }
    origins.emplace(result, std::move(elements));
  }
}

Expr ElementTracer::origin(const Value &value, int64_t position) const {
  return follow(elementAt(value, position));
}

Expr ElementTracer::follow(const Expr &element) const {
  return rewriteLoads(element, [&](const Expr &e) {
    if (!predicateOf(e).is(1) || !origins.contains(e.source()))
      return e;
    const Exprs &elements = origins.at(e.source());
    const int64_t position = flatten(indicesOf(e), e.source().shape()).asInteger().value_or(-1);
    return position >= 0 && position < std::ssize(elements) ? elements[position] : e;
  });
}

} // namespace modelc
