#include "cpu/conv/float_sums.h"

#include "interpreter/interpreter.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

namespace modelc::cpu {
namespace {

/// Their sum stays within what floatRounder converts.
constexpr int64_t mostTerms = (1 << 22) / (largestCenteredByte * largestCenteredByte);

} // namespace

bool canSumInFloats(const Product &product) {
  return product.im2col && product.sum().dtype() == DType::Int32 &&
         provably(pointCount(product.reduced) <= mostTerms) &&
         analyzeOperand(product.lhs).isCenteredByte() &&
         analyzeOperand(product.rhs).isCenteredByte();
}

Product withFloatSums(Product product) {
  if (!canSumInFloats(product))
    return product;

  const Expr integerSum = product.sum();
  product.im2col.reset();
  product.lhs = cast(DType::Float32, product.lhs);
  product.rhs = cast(DType::Float32, product.rhs);
  const Exprs axes = axesUsed(product.rhs, concat(product.reduced, product.axes));
  if (isKnownWhenCompiling(product.rhs) && pointCount(axes).isConstant())
    product.rhs = Value("weights", evaluate(Map{axes, product.rhs})).at(offsetAlong(axes));

  const Expr sum = product.sum(), origin = cast(DType::Float32, floatRounder);
  const Substitution sums{
      {cast(DType::Float32, integerSum), sum},
      {integerSum, bitcast(DType::Int32, sum + origin) - bitcast(DType::Int32, origin)}};
  for (Store &store : product.epilogue)
    store = store.changed([&](const Expr &e) { return substitute(e, sums); });
  return product;
}

} // namespace modelc::cpu
