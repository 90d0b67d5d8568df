#include "fusion/gemm.h"
#include "fusion/passes/kernel_pass.h"
#include "fusion/uses.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"

#include <algorithm>

namespace modelc {
namespace {

/// The left operands of a half type that are multiplied in float32.
Retyping findOperands(FusedProgram &program) {
  const std::unordered_set<Value> kept = tensorsOfFixedType(program);
  Retyping widened;
  forEachKernel(program.nodes, [&](const FusedKernel &kernel) {
    const auto *attention = kernel.as<Attention>();
    const Product *product = attention ? &attention->scores : kernel.as<Product>();
    const std::optional<Gemm> gemm = product ? asGemm(*product) : std::nullopt;
    if (!gemm || product->precision != Precision::Fp32)
      return;
    const Expr stored = analyzeOperand(gemm->lhs).stored;
    if (stored.op() != Op::Load || !isHalf(stored.dtype()))
      return;
    if (const Value &tensor = stored.source(); !tensor.constant() && !kept.contains(tensor))
      widened.try_emplace(tensor, tensor.name(), DType::Float32, tensor.shape());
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

/// Stores as float32 the intermediate tensors of a half type that products would otherwise have to
/// widen in a copy. They are still rounded to that type, so no result changes.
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
