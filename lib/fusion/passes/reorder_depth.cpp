#include "fusion/gemm.h"
#include "fusion/passes/kernel_pass.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

namespace modelc {
namespace {

bool reorder(Product &product) {
  if (product.reduced.size() != 1 || product.lhs.op() != Op::Load ||
      !multipliesByWeights(product) || product.rhs.op() != Op::Load)
    return false;
  const Expr k = product.reduced[0];
  for (const Expr &quotient : collect({offsetOf(product.lhs)}, Op::Div)) {
    const Expr &pixels = quotient.operand(1);
    if (quotient.operand(0) != k || !pixels.isConstant() || !provablyDivisible(k.extent(), pixels))
      continue;
    const Expr pixel = axis("pixel", pixels), channel = axis("channel", k.extent() / pixels);
    const Expr lhs = valueAt(product.lhs, {k}, {channel * pixels + pixel});
    if (strideOf(offsetOf(lhs), channel) != 1 || !strideOf(offsetOf(lhs), pixel))
      continue;
    product.lhs = lhs;
    product.rhs = valueAt(product.rhs, {k}, {channel * pixels + pixel});
    product.reduced = {pixel, channel};
    return true;
  }
  return false;
}

} // namespace

/// A Flatten counts through an image channel by channel, but convolutions store it pixel by pixel.
/// Sums a MatMul of the two in the stored order, which costs nothing once its weights are packed,
/// and spares it a transposed copy.
bool reorderDepth(FusedProgram &program, const PassTarget &) {
  bool changed = false;
  forEachKernel(program.nodes, [&](FusedKernel &kernel) {
    if (Product *product = kernel.as<Product>())
      changed |= reorder(*product);
  });
  return changed;
}

} // namespace modelc
