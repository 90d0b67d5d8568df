#include "llvm/emit/dot_instructions.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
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

/// x86 takes the unsigned bytes first.
template <llvm::Intrinsic::ID intrinsic>
llvm::Value *emitVpdpbusd(llvm::IRBuilder<> &builder, llvm::Value *sums, llvm::Value *lhs,
                          llvm::Value *rhs) {
  return builder.CreateIntrinsic(intrinsic, {sums, rhs, lhs});
}

template <llvm::Intrinsic::ID intrinsic>
llvm::Value *emitPmaddubsw(llvm::IRBuilder<> &builder, llvm::Value *sums, llvm::Value *lhs,
                           llvm::Value *rhs) {
  return builder.CreateAdd(sums, builder.CreateIntrinsic(intrinsic, {rhs, lhs}));
}

llvm::Value *emitSdot(llvm::IRBuilder<> &builder, llvm::Value *sums, llvm::Value *lhs,
                      llvm::Value *rhs) {
  return builder.CreateIntrinsic(sums->getType(), llvm::Intrinsic::aarch64_neon_sdot,
                                 {sums, rhs, lhs});
}

struct Row {
  DotInstruction instruction;
  /// By LLVM's name.
  std::string_view feature;
  /// How many sums it updates.
  int lanes;
  Emitter *emit;
};

constexpr DotInstruction byteQuads{"byte quads", DType::Int8, DType::UInt8, DType::Int32, 4};
constexpr DotInstruction signedByteQuads{"byte quads", DType::Int8, DType::Int8, DType::Int32, 4};
/// It saturates, so it serves only for weights of a few bits.
constexpr DotInstruction bytePairs{"byte pairs", DType::Int8, DType::UInt8, DType::Int16, 2};
constexpr DotInstruction int16Pairs{"int16 pairs", DType::Int16, DType::Int16, DType::Int32, 2};

/// The best first.
constexpr auto rows = std::to_array<Row>({
    {byteQuads, "avx512vnni", 16, emitVpdpbusd<llvm::Intrinsic::x86_avx512_vpdpbusd_512>},
    {byteQuads, "avxvnni", 8, emitVpdpbusd<llvm::Intrinsic::x86_avx512_vpdpbusd_256>},
    {signedByteQuads, "dotprod", 4, emitSdot},
    {bytePairs, "avx512bw", 32, emitPmaddubsw<llvm::Intrinsic::x86_avx512_pmaddubs_w_512>},
    {bytePairs, "avx2", 16, emitPmaddubsw<llvm::Intrinsic::x86_avx2_pmadd_ub_sw>},
    {bytePairs, "ssse3", 8, emitPmaddubsw<llvm::Intrinsic::x86_ssse3_pmadd_ub_sw_128>},
    {int16Pairs, "avx512bw", 16, thenAdd<llvm::Intrinsic::x86_avx512_pmaddw_d_512>},
    {int16Pairs, "avx2", 8, thenAdd<llvm::Intrinsic::x86_avx2_pmadd_wd>},
    {int16Pairs, "sse2", 4, thenAdd<llvm::Intrinsic::x86_sse2_pmadd_wd>},
});

bool computes(const Row &row, const Expr &dot) {
  const Expr &group = dot.operand(1), &groups = dot.operand(2);
  const DotInstruction &instruction = row.instruction;
  return row.lanes == dot.lanes() && instruction.groupSize * dot.lanes() == groups.lanes() &&
         instruction.lhs == group.dtype() && instruction.rhs == groups.dtype() &&
         instruction.sum == dot.dtype();
}

llvm::Value *spellOut(llvm::IRBuilder<> &builder, const Expr &dot, llvm::Value *sums,
                      llvm::Value *lhs, llvm::Value *rhs) {
  const int groupSize = dot.operand(2).lanes() / dot.lanes();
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
      builder.CreateVectorSplat(dot.operand(2).lanes() / dot.operand(1).lanes(), word),
      llvm::FixedVectorType::get(group->getType()->getScalarType(), dot.operand(2).lanes()));
  for (const Row &row : rows)
    if (cpu.has(row.feature) && computes(row, dot))
      return row.emit(builder, sums, repeated, groups);
  return spellOut(builder, dot, sums, repeated, groups);
}

} // namespace modelc::llvmgen
