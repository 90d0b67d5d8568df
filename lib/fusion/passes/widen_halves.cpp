#include "fusion/gemm.h"
#include "fusion/passes/kernel_pass.h"
#include "fusion/uses.h"
#include "interpreter/interpreter.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// The tensors that a product reads over and over, and multiplies in float32. A Gemm widens its
/// weights a panel at a time. Any other convolution, such as a depthwise one, has no panels and few
/// weights.
Values tensorsWorthWidening(const Product &product) {
  const std::optional<Gemm> gemm = asGemm(product);
  if (product.precision != Precision::Fp32 || (!gemm && !product.im2col))
    return {};
  Values tensors;
  for (const Expr &operand : gemm ? Exprs{gemm->lhs} : Exprs{product.lhs, product.rhs})
    if (const Expr stored = analyzeOperand(operand).stored; stored.op() == Op::Load)
      if (!stored.source().constant() || (!gemm && operand == product.rhs))
        tensors.push_back(stored.source());
  return tensors;
}

Value inFloat32(const Value &half) {
  if (!half.constant())
    return {half.name(), DType::Float32, half.shape()};
  const Exprs axes = makeAxes("i", half.shape());
  return {half.name(), evaluate(Map{axes, cast(DType::Float32, half.at(offsetAlong(axes)))})};
}

Retyping findOperands(FusedProgram &program) {
  const std::unordered_set<Value> kept = tensorsOfFixedType(program);
  Retyping widened;
  forEachKernel(program.nodes, [&](const FusedKernel &kernel) {
    const auto *attention = kernel.as<Attention>();
    const Product *product = attention ? &attention->scores : kernel.as<Product>();
    for (const Value &tensor : product ? tensorsWorthWidening(*product) : Values{})
      if (isHalf(tensor.dtype()) && !kept.contains(tensor) && !widened.contains(tensor))
        widened.emplace(tensor, inFloat32(tensor));
  });
  return widened;
}

/// Drops the roundings of float32 numbers that a half type holds already, as after a Relu.
Expr withoutIdleRoundings(const Expr &expression,
                          const std::unordered_map<Value, DType> &halfTypes) {
  std::unordered_map<Expr, DType> heldBy;
  const auto isHeld = [&](DType type, const Expr &e) {
    return e.isConstant() ? cast(e.dtype(), cast(type, e)) == e
                          : heldBy.contains(e) && heldBy.at(e) == type;
  };
  return rewrite(expression, [&](const Expr &e) {
    if (e.dtype() != DType::Float32)
      return e;
    if (e.op() == Op::Load && halfTypes.contains(e.source()))
      heldBy.emplace(e, halfTypes.at(e.source()));
    if (e.op() == Op::Min || e.op() == Op::Max)
      for (const DType type : {DType::Float16, DType::BFloat16})
        if (isHeld(type, e.operand(0)) && isHeld(type, e.operand(1)))
          heldBy.emplace(e, type);
    if (e.op() != Op::Cast || !isHalf(e.operand(0).dtype()))
      return e;
    const Expr &half = e.operand(0);
    if (half.op() == Op::Cast && isHeld(half.dtype(), half.operand(0)))
      return half.operand(0);
    heldBy.emplace(e, half.dtype());
    return e;
  });
}

} // namespace

/// Stores as float32 the tensors of a half type that products would otherwise widen in a copy, or
/// at each use. They are still rounded to that type, so no result changes.
bool widenHalves(FusedProgram &program, const PassTarget &) {
  const Retyping widened = findOperands(program);
  if (widened.empty())
    return false;
  retype(program, widened);
  std::unordered_map<Value, DType> halfTypes;
  for (const auto &[half, wide] : widened)
    halfTypes.emplace(wide, half.dtype());
  forEachKernel(program.nodes, [&](FusedKernel &kernel) {
    kernel.change([&](const Expr &e) { return withoutIdleRoundings(e, halfTypes); });
  });
  return true;
}

} // namespace modelc
