#include "fusion/views.h"

#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"

namespace modelc {
namespace {

/// Ends a chain of views whose indices do not simplify, before they cost more than a copy.
constexpr int maxViewNodes = 96;

/// As a Cast does that is too large to fold. Readers can widen what they load.
bool widensWeights(const Expr &value) {
  if (value.op() != Op::Cast || value.dtype() != DType::Float32)
    return false;
  const Expr &half = value.operand(0);
  return isHalf(half.dtype()) && half.op() == Op::Load && half.source().constant();
}

} // namespace

bool Views::qualifies(const Expr &value) {
  int nodes = 0;
  bool isExpensive = false;
  visit({value}, [&](const Expr &e) {
    ++nodes;
    isExpensive |= isMathFunction(e.op());
  });
  const ProductOperand operand = analyzeOperand(value);
  const bool dequantizes = operand.isQuantized && !operand.isPadded && operand.hasCheapParameters();
  const bool isCheap =
      value.op() == Op::Load || !value.readsMemory() || dequantizes || widensWeights(value);
  return isCheap && !isExpensive && nodes <= maxViewNodes;
}

void Views::add(const Value &result, Map map, Origins origins) {
  views.emplace(result, View{std::move(map), std::move(origins)});
}

Expr Views::expand(const Expr &e, Origins &origins) const {
  return rewriteLoads(e, [&](const Expr &part) {
    const auto found = views.find(part.source());
    if (found == views.end())
      return part;
    mergeOrigins(origins, found->second.origins);
    return guarded(predicateOf(part), found->second.map.at(indicesOf(part)), 0);
  });
}

} // namespace modelc
