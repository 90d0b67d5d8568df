#include "schedule/work_details.h"

#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/typical.h"
#include "support/overloaded.h"

#include <algorithm>

namespace modelc {
namespace {

/// Up to this share of untouched bytes, a rate is still about right.
constexpr double mostUntouched = 0.25;

const Product *firstProductOf(const FusedKernel &kernel) {
  using Found = const Product *;
  return std::visit(
      Overloaded{[](const Product &product) { return &product; },
                 [](const Attention &attention) { return &attention.scores; },
                 [](const Siblings &siblings) { return &siblings.products.front(); },
                 [](const Chain &chain) { return &chain.producer; },
                 [](const Sequence &sequence) { return firstProductOf(sequence.main.front()); },
                 [](const auto &) -> Found { return nullptr; }},
      kernel.work);
}

/// At most how many elements an access reaches. Where the data chooses them, it may be just one.
double reachOf(const Exprs &indices) {
  if (std::ranges::any_of(indices, &Expr::readsMemory))
    return 1;
  double points = 1;
  for (const Expr &variable : collect(indices, Op::Variable))
    points *= static_cast<double>(variable.extent().defined() ? typicalValue(variable.extent())
                                                              : largestEstimate);
  return points;
}

} // namespace

std::optional<std::string> multipliedType(const FusedKernel &kernel) {
  const Product *product = firstProductOf(kernel);
  if (!product)
    return std::nullopt;
  if (!isFloat(product->lhs.dtype()) ||
      (analyzeOperand(product->lhs).isQuantized && analyzeOperand(product->rhs).isQuantized))
    return "integers";
  return product->lhs.dtype() == DType::Float64 ? "fp64"
                                                : std::string(toString(product->precision));
}

bool touchesOnlyPart(const FusedKernel &kernel) {
  std::unordered_map<Value, double> reach;
  for (const Expr &load : collect(kernel.expressions(), Op::Load))
    reach[load.source()] += reachOf(indicesOf(load));
  for (const Store &store : kernel.stores())
    reach[store.buffer] += reachOf({store.offset});

  double all = 0, untouched = 0;
  for (const Value &tensor : concat(kernel.reads(), kernel.writes())) {
    const auto bytes = static_cast<double>(typicalValue(tensor.bytes()));
    const auto size = static_cast<double>(typicalValue(tensor.size()));
    all += bytes;
    if (reach[tensor] < size)
      untouched += bytes * (1 - reach[tensor] / size);
  }
  return untouched > mostUntouched * all;
}

} // namespace modelc
