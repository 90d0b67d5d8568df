#include "llvm/emit/dot_instructions.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <array>

namespace modelc::llvmgen {
namespace {

/// Returns `sums` plus the dot products of `lhs` and `rhs`, two vectors of the same length.
using Emitter = llvm::Value *(llvm::IRBuilder<> &, llvm::Value *sums, llvm::Value *lhs,
                              llvm::Value *rhs);

/// For an instruction that has no accumulator. LLVM finds pmaddwd by itself only until it has
/// regrouped the additions around it. Where the CPU has VNNI, it merges the two into vpdpwssd.
template <llvm::Intrinsic::ID intrinsic>
llvm::Value *thenAdd(llvm::IRBuilder<> &builder, llvm::Value *sums, llvm::Value *lhs,
                     llvm::Value *rhs) {
  return builder.CreateAdd(sums, builder.CreateIntrinsic(intrinsic, {lhs, rhs}));
}

struct Row {
  DotInstruction instruction;
  /// By LLVM's name.
  std::string_view feature;
  /// How many sums it updates.
  int lanes;
  Emitter *emit;
};

/// Products of int16 add up exactly, whereas the like instruction for pairs of bytes saturates.
constexpr DotInstruction int16Pairs{"int16 pairs", DType::Int16, DType::Int16, DType::Int32, 2};

/// The best first.
constexpr auto rows = std::to_array<Row>({
    {int16Pairs, "avx512bw", 16, thenAdd<llvm::Intrinsic::x86_avx512_pmaddw_d_512>},
    {int16Pairs, "avx2", 8, thenAdd<llvm::Intrinsic::x86_avx2_pmadd_wd>},
    {int16Pairs, "sse2", 4, thenAdd<llvm::Intrinsic::x86_sse2_pmadd_wd>},
});

bool computes(const Row &row, const Expr &dot) {
  const Expr &group = dot.operand(1), &groups = dot.operand(2);
  const DotInstruction &instruction = row.instruction;
  return row.lanes == dot.lanes() && instruction.groupSize == group.lanes() &&
         instruction.lhs == group.dtype() && instruction.rhs == groups.dtype() &&
         instruction.sum == dot.dtype();
}

llvm::Value *spellOut(llvm::IRBuilder<> &builder, const Expr &dot, llvm::Value *sums,
                      llvm::Value *lhs, llvm::Value *rhs) {
  const int groupSize = dot.operand(1).lanes();
  llvm::Type *wide =
      llvm::FixedVectorType::get(sums->getType()->getScalarType(), groupSize * dot.lanes());
  llvm::Value *left = builder.CreateIntCast(lhs, wide, isSigned(dot.operand(1).dtype()));
  llvm::Value *right = builder.CreateIntCast(rhs, wide, isSigned(dot.operand(2).dtype()));
  llvm::Value *products = builder.CreateMul(left, right);
  llvm::Value *total = nullptr;
  for (int k = 0; k < groupSize; ++k) {
    llvm::Value *terms =
        builder.CreateShuffleVector(products, llvm::createStrideMask(k, groupSize, dot.lanes()));
    total = total ? builder.CreateAdd(total, terms) : terms;
  }
  return builder.CreateAdd(sums, total);
}

} // namespace

std::vector<DotInstruction> dotInstructionsOf(const TargetCpu &cpu) {
  std::vector<DotInstruction> instructions;
  for (const Row &row : rows)
    if (cpu.has(row.feature))
      instructions.push_back(row.instruction);
  instructions.push_back(int16Pairs);
  return instructions;
}

llvm::Value *emitDot(llvm::IRBuilder<> &builder, const TargetCpu &cpu, const Expr &dot,
                     llvm::Value *sums, llvm::Value *group, llvm::Value *groups) {
  // As one word, the group is broadcast by the load itself.
  llvm::Value *word =
      builder.CreateBitCast(group, builder.getIntNTy(group->getType()->getPrimitiveSizeInBits()));
  llvm::Value *repeated = builder.CreateBitCast(
      builder.CreateVectorSplat(dot.lanes(), word),
      llvm::FixedVectorType::get(group->getType()->getScalarType(), dot.operand(2).lanes()));
  for (const Row &row : rows)
    if (cpu.has(row.feature) && computes(row, dot))
      return row.emit(builder, sums, repeated, groups);
  return spellOut(builder, dot, sums, repeated, groups);
}

} // namespace modelc::llvmgen
