#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "passes/forwarding.h"
#include "passes/passes.h"

#include <algorithm>

namespace modelc {
namespace {

/// The literal that fills a constant, if one does.
std::optional<Expr> splatOf(const Value &value) {
  const Tensor *tensor = value.constant();
  if (!tensor || tensor->size() == 0)
    return std::nullopt;
  const std::span<const std::byte> bytes = tensor->bytes();
  const size_t elementBytes = byteSize(tensor->dtype());
  return std::ranges::equal(bytes.subspan(elementBytes), bytes.first(bytes.size() - elementBytes))
             ? value.knownElement(0)
             : std::nullopt;
}

bool isLiteral(const Expr &e, double value) { return e == cast(e.dtype(), value); }

bool holdsEveryValueOf(DType wide, DType narrow) {
  return wide == arithmeticType(narrow) || (wide == DType::Float64 && isFloat(narrow));
}

/// Applies the identities that Expr's constructors do not. Those already drop x * 1, x / 1 and
/// double negations.
Expr applyIdentity(const Expr &e) {
  if (e.op() == Op::Load)
    return predicateOf(e).is(1) && !e.checksIndices() ? splatOf(e.source()).value_or(e) : e;
  if (e.operands().empty() || e.dtype() == DType::Index)
    return e;
  const Expr &a = e.operands().front(), &b = e.operands().back();
  switch (e.op()) {
  case Op::Add: // x + 0 would turn -0 into 0, so only x + -0 is an identity.
    return isLiteral(b, -0.0) ? a : isLiteral(a, -0.0) ? b : e;
  case Op::Sub:
    return isLiteral(b, 0.0) ? a : e;
  case Op::Pow:
    return isLiteral(b, 1.0) ? a : e;
  case Op::Min:
  case Op::Max:
    return a == b || (a.op() == e.op() && a.operand(1) == b) ? a : e;
  case Op::Abs:
  case Op::Floor:
  case Op::Ceil:
  case Op::Round:
    return a.op() == e.op() ? a : e;
  case Op::Cast:
    return a.op() == Op::Cast && a.operand(0).dtype() == e.dtype() &&
                   holdsEveryValueOf(a.dtype(), e.dtype())
               ? a.operand(0)
               : e;
  default:
    return e;
  }
}

class Simplifier {
public:
  Values findEquals(const Node &node) {
    const Map *map = soleMapOf(node);
    if (!map || operationName(node) == "Transpose")
      return {};
    const Expr element = rewrite(map->value, applyIdentity);
    if (element.op() == Op::Load && isCopyOf(element.source(), *map, element))
      return {element.source()};

    // With its producers inlined, the node may turn out to undo one of them, or to equal one.
    const Expr whole = withProducers(element);
    if (whole.op() == Op::Load && isCopyOf(whole.source(), *map, whole))
      return {whole.source()};
    for (const Value &input : loadedValues({element}))
      if (input.shape() == node.outputs[0].shape() && withProducers(input(map->axes)) == whole)
        return {input};
    maps[node.outputs[0]] = {map->axes, element};
    return {};
  }

private:
  Expr withProducers(const Expr &element) const {
    const Expr inlined = rewriteLoads(element, [&](const Expr &e) {
      const auto producer = maps.find(e.source());
      return producer != maps.end() && predicateOf(e).is(1) ? producer->second.at(indicesOf(e)) : e;
    });
    return rewrite(inlined, applyIdentity);
  }

  std::unordered_map<Value, Map> maps;
};

} // namespace

bool simplifyAlgebra(Graph &graph) {
  Simplifier simplifier;
  return forwardResults(graph, [&](const Node &node) { return simplifier.findEquals(node); });
}

} // namespace modelc
