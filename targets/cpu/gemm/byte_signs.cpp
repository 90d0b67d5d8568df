#include "fusion/gemm.h"
#include "fusion/passes/kernel_pass.h"
#include "fusion/uses.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"

#include <algorithm>

namespace modelc::cpu {
namespace {

DType otherSign(DType byte) { return byte == DType::Int8 ? DType::UInt8 : DType::Int8; }

bool multiplies(const Machine &machine, DType lhs) {
  return std::ranges::any_of(machine.dots, [&](const DotInstruction &dot) {
    return dot.lhs == lhs && dot.rhs == DType::Int8;
  });
}

/// The left operands that the machine could read in place if they had the other sign.
Retyping findOperands(FusedProgram &program, const Machine &machine) {
  Retyping flipped;
  const std::unordered_set<Value> kept = tensorsOfFixedType(program);
  forEachKernel(program.nodes, [&](const FusedKernel &kernel) {
    const Product *product = kernel.as<Product>();
    const std::optional<Gemm> gemm = product ? asGemm(*product) : std::nullopt;
    if (!gemm || !gemm->isInteger())
      return;
    const ProductOperand lhs = analyzeOperand(gemm->lhs);
    const DType type = lhs.stored.dtype();
    if (!lhs.isQuantized || lhs.bits() != 8 || multiplies(machine, type) ||
        !multiplies(machine, otherSign(type)))
      return;
    if (const Value &tensor = lhs.stored.source(); !tensor.constant() && !kept.contains(tensor))
      flipped.try_emplace(tensor, tensor.name(), otherSign(type), tensor.shape());
  });
  return flipped;
}

/// Makes loads undo the change, in the form of a zero point.
Expr loadingFlipped(const Expr &expression, const Retyping &flipped) {
  Substitution widened;
  return rewrite(expression, [&](const Expr &e) {
    if (e.op() == Op::Cast && e.dtype() == DType::Int32 && widened.contains(e.operand(0)))
      return widened.at(e.operand(0));
    if (e.op() != Op::Load || !flipped.contains(e.source()))
      return e;
    const Expr number = cast(DType::Int32, flipped.at(e.source()).at(offsetOf(e)));
    const Expr same =
        guarded(predicateOf(e), number - (isSigned(e.dtype()) ? byteSignBit : -byteSignBit), 0);
    return widened.emplace(cast(e.dtype(), same), same).first->first;
  });
}

void flipStores(Stores &stores, const Retyping &flipped) {
  for (Store &store : stores)
    if (flipped.contains(store.buffer))
      store.value = store.value ^ byteSignBit;
}

} // namespace

/// Stores int8 activations as uint8, or the reverse, if only then do they suit the CPU's dot
/// instruction. Each number and its zero point move by 128. Otherwise every product would begin by
/// making such a copy.
bool matchByteSigns(FusedProgram &program, const PassTarget &target) {
  const Retyping flipped = findOperands(program, target.machine);
  if (flipped.empty())
    return false;
  forEachKernel(program.nodes, [&](FusedKernel &kernel) {
    kernel.change([&](const Expr &e) { return loadingFlipped(e, flipped); });
    flipStores(*kernel.epilogue(), flipped);
    if (auto *loops = kernel.as<Loops>())
      flipStores(loops->innerStores, flipped);
  });
  retype(program, flipped);
  return true;
}

} // namespace modelc::cpu
