#include "llvm/emit/dot_instructions.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace modelc::llvmgen {
namespace {

/// LLVM finds pmaddwd by itself only until it has regrouped the additions around it. Where the CPU
/// has VNNI, it still merges the instruction with the addition that follows.
std::optional<llvm::Intrinsic::ID> instructionFor(const TargetCpu &machine, unsigned lanes) {
  if (lanes == 16 && machine.has("avx512bw"))
    return llvm::Intrinsic::x86_avx512_pmaddw_d_512;
  if (lanes == 8 && machine.has("avx2"))
    return llvm::Intrinsic::x86_avx2_pmadd_wd;
  if (lanes == 4 && machine.has("sse2"))
    return llvm::Intrinsic::x86_sse2_pmadd_wd;
  return std::nullopt;
}

} // namespace

llvm::Value *emitDot(llvm::IRBuilder<> &builder, const TargetCpu &machine, llvm::Value *pair,
                     llvm::Value *pairs) {
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(pairs->getType())->getNumElements() / 2;
  llvm::Value *repeated = builder.CreateBitCast(
      builder.CreateVectorSplat(lanes, builder.CreateBitCast(pair, builder.getInt32Ty())),
      pairs->getType());
  if (const auto instruction = instructionFor(machine, lanes))
    return builder.CreateIntrinsic(*instruction, {repeated, pairs});

  llvm::Type *wide = llvm::FixedVectorType::get(builder.getInt32Ty(), 2 * lanes);
  llvm::Value *products =
      builder.CreateMul(builder.CreateSExt(repeated, wide), builder.CreateSExt(pairs, wide));
  return builder.CreateAdd(
      builder.CreateShuffleVector(products, llvm::createStrideMask(0, 2, lanes)),
      builder.CreateShuffleVector(products, llvm::createStrideMask(1, 2, lanes)));
}

} // namespace modelc::llvmgen
