#include "llvm/emit/dot_instructions.h"

#include "llvm/emit/expr_emitter.h"

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsARM.h>
#include <llvm/IR/IntrinsicsWebAssembly.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <array>

namespace modelc::llvmgen {
namespace {

/// Returns `sums` plus the dot products of `lhs` and `rhs`, two vectors of the same length.
using Emitter = llvm::Value *(llvm::IRBuilder<> &, llvm::Value *sums, llvm::Value *lhs,
                              llvm::Value *rhs);

/// Hides a vector of sums from LLVM, which would regroup unrolled additions and run out of
/// registers.
llvm::Value *pinned(llvm::IRBuilder<> &builder, llvm::Value *sums) {
  return throughEmptyAssembly(builder, sums, "=v,0");
}

/// LLVM finds pmaddwd by itself only until it has regrouped the additions around it. Where the CPU
/// has VNNI, it merges the two into vpdpwssd.
template <llvm::Intrinsic::ID intrinsic>
llvm::Value *thenAdd(llvm::IRBuilder<> &builder, llvm::Value *sums, llvm::Value *lhs,
                     llvm::Value *rhs) {
  return pinned(builder, builder.CreateAdd(sums, builder.CreateIntrinsic(intrinsic, {lhs, rhs})));
}

template <llvm::Intrinsic::ID intrinsic>
llvm::Value *accumulating(llvm::IRBuilder<> &builder, llvm::Value *sums, llvm::Value *lhs,
                          llvm::Value *rhs) {
  return builder.CreateIntrinsic(sums->getType(), intrinsic, {sums, lhs, rhs});
}

/// x86 takes the unsigned bytes first, and Arm takes a repeated word last.
template <Emitter emit>
llvm::Value *swapped(llvm::IRBuilder<> &builder, llvm::Value *sums, llvm::Value *lhs,
                     llvm::Value *rhs) {
  return emit(builder, sums, rhs, lhs);
}

llvm::Value *wasmDot(llvm::IRBuilder<> &builder, llvm::Value *sums, llvm::Value *lhs,
                     llvm::Value *rhs) {
  return builder.CreateAdd(sums, builder.CreateIntrinsic(llvm::Intrinsic::wasm_dot, {lhs, rhs}));
}

/// Two of those, on the even bytes and on the odd ones. The right ones are unsigned, so only
/// block-quantized weights take this; other products do better to widen their operands once.
llvm::Value *wasmDotOfBytes(llvm::IRBuilder<> &builder, llvm::Value *sums, llvm::Value *lhs,
                            llvm::Value *rhs) {
  llvm::Type *pairs = llvm::FixedVectorType::get(builder.getInt16Ty(), 8);
  lhs = builder.CreateBitCast(lhs, pairs);
  rhs = builder.CreateBitCast(rhs, pairs);
  sums = wasmDot(builder, sums, builder.CreateAShr(builder.CreateShl(lhs, 8), 8),
                 builder.CreateAnd(rhs, 0xff));
  return wasmDot(builder, sums, builder.CreateAShr(lhs, 8), builder.CreateLShr(rhs, 8));
}

/// A Cortex-M's DSP extension multiplies the halves of two words, and adds both products.
llvm::Value *smlad(llvm::IRBuilder<> &builder, llvm::Value *sum, llvm::Value *lhs,
                   llvm::Value *rhs) {
  llvm::Type *word = builder.getInt32Ty();
  return builder.CreateIntrinsic(
      llvm::Intrinsic::arm_smlad,
      {builder.CreateBitCast(lhs, word), builder.CreateBitCast(rhs, word), sum});
}

/// Widens the even bytes of both words to halves, and then the odd ones. The right ones are signed.
template <llvm::Intrinsic::ID widenLeft>
llvm::Value *smladOfBytes(llvm::IRBuilder<> &builder, llvm::Value *sum, llvm::Value *lhs,
                          llvm::Value *rhs) {
  for (const int rotation : {0, 8}) {
    const auto widened = [&](llvm::Intrinsic::ID widen, llvm::Value *bytes) {
      llvm::Value *word = builder.CreateBitCast(bytes, builder.getInt32Ty());
      return builder.CreateIntrinsic(
          widen, {builder.CreateIntrinsic(word->getType(), llvm::Intrinsic::fshr,
                                          {word, word, builder.getInt32(rotation)})});
    };
    sum = smlad(builder, sum, widened(widenLeft, lhs), widened(llvm::Intrinsic::arm_sxtb16, rhs));
  }
  return sum;
}

struct Row {
  DotInstruction instruction;
  /// By LLVM's name.
  std::string_view feature;
  /// How many sums it updates.
  int lanes;
  Emitter *emit;
};

using enum DType;

constexpr DotInstruction byteQuads(DType lhs, DType rhs) {
  return {"byte quads", lhs, rhs, Int32, 4};
}
/// It saturates, so it serves only for weights that are known to be small.
constexpr DotInstruction bytePairs(DType lhs, DType rhs) {
  return {"byte pairs", lhs, rhs, Int16, 2};
}
constexpr DotInstruction int16Pairs{"int16 pairs", Int16, Int16, Int32, 2};
constexpr DotInstruction bf16Pairs{"bf16 pairs", BFloat16, BFloat16, Float32, 2, Precision::Bf16};
constexpr DotInstruction bf16Matrix{"bf16 matrix",   BFloat16, BFloat16, Float32, 4,
                                    Precision::Bf16, 2};
/// Only the weights are rounded, and they are widened again.
constexpr DotInstruction widenedBf16{"fma", Float32, Float32, Float32, 1, Precision::Bf16};

namespace id = llvm::Intrinsic;

/// The best first.
constexpr auto rows = std::to_array<Row>({
    {byteQuads(UInt8, Int8), "avx512vnni", 16, accumulating<id::x86_avx512_vpdpbusd_512>},
    {byteQuads(Int8, UInt8), "avx512vnni", 16, swapped<accumulating<id::x86_avx512_vpdpbusd_512>>},
    {byteQuads(UInt8, Int8), "avxvnni", 8, accumulating<id::x86_avx512_vpdpbusd_256>},
    {byteQuads(Int8, UInt8), "avxvnni", 8, swapped<accumulating<id::x86_avx512_vpdpbusd_256>>},
    {byteQuads(Int8, Int8), "dotprod", 4, swapped<accumulating<id::aarch64_neon_sdot>>},
    {byteQuads(UInt8, Int8), "i8mm", 4, accumulating<id::aarch64_neon_usdot>},
    {byteQuads(Int8, Int8), "dsp", 1, smladOfBytes<id::arm_sxtb16>},
    {byteQuads(UInt8, Int8), "dsp", 1, smladOfBytes<id::arm_uxtb16>},
    {byteQuads(Int8, UInt8), "simd128", 4, wasmDotOfBytes},
    {bytePairs(UInt8, Int8), "avx512bw", 32, thenAdd<id::x86_avx512_pmaddubs_w_512>},
    {bytePairs(Int8, UInt8), "avx512bw", 32, swapped<thenAdd<id::x86_avx512_pmaddubs_w_512>>},
    {bytePairs(UInt8, Int8), "avx2", 16, thenAdd<id::x86_avx2_pmadd_ub_sw>},
    {bytePairs(Int8, UInt8), "avx2", 16, swapped<thenAdd<id::x86_avx2_pmadd_ub_sw>>},
    {bytePairs(UInt8, Int8), "ssse3", 8, thenAdd<id::x86_ssse3_pmadd_ub_sw_128>},
    {bytePairs(Int8, UInt8), "ssse3", 8, swapped<thenAdd<id::x86_ssse3_pmadd_ub_sw_128>>},
    {int16Pairs, "avx512bw", 16, thenAdd<id::x86_avx512_pmaddw_d_512>},
    {int16Pairs, "avx2", 8, thenAdd<id::x86_avx2_pmadd_wd>},
    {int16Pairs, "sse2", 4, thenAdd<id::x86_sse2_pmadd_wd>},
    {int16Pairs, "simd128", 4, wasmDot},
    {int16Pairs, "dsp", 1, smlad},
    {bf16Pairs, "avx512bf16", 16, accumulating<id::x86_avx512bf16_dpbf16ps_512>},
    {bf16Matrix, "bf16", 4, accumulating<id::aarch64_neon_bfmmla>},
    {bf16Pairs, "bf16", 4, swapped<accumulating<id::aarch64_neon_bfdot>>},
});

/// 2 if the operands are two rows and two columns; see dot().
int rowsOf(const Expr &dot) {
  return dot.lanes() > 1 && dot.operand(1).lanes() == dot.operand(2).lanes() ? 2 : 1;
}

/// How many products go into each sum.
int groupSizeOf(const Expr &dot) { return dot.operand(2).lanes() * rowsOf(dot) / dot.lanes(); }

bool computes(const Row &row, const Expr &dot) {
  const DotInstruction &instruction = row.instruction;
  return row.lanes == dot.lanes() && instruction.groupSize == groupSizeOf(dot) &&
         instruction.rows == rowsOf(dot) && instruction.lhs == dot.operand(1).dtype() &&
         instruction.rhs == dot.operand(2).dtype() && instruction.sum == dot.dtype();
}

llvm::Value *spellOut(llvm::IRBuilder<> &builder, const Expr &dot, llvm::Value *sums,
                      llvm::Value *lhs, llvm::Value *rhs) {
  const int groupSize = groupSizeOf(dot), height = rowsOf(dot), width = dot.lanes() / height;
  const auto widened = [&](llvm::Value *operand, DType type) {
    llvm::Type *wide = operand->getType()->getWithNewType(sums->getType()->getScalarType());
    return isFloat(type) ? builder.CreateFPCast(operand, wide)
                         : builder.CreateIntCast(operand, wide, isSigned(type));
  };
  lhs = widened(lhs, dot.operand(1).dtype());
  rhs = widened(rhs, dot.operand(2).dtype());
  for (int k = 0; k < groupSize; ++k) {
    std::vector<int> left, right;
    for (int lane = 0; lane < dot.lanes(); ++lane) {
      left.push_back(((height == 1 ? lane : lane / width) * groupSize) + k);
      right.push_back((lane % width * groupSize) + k);
    }
    llvm::Value *a = builder.CreateShuffleVector(lhs, left);
    llvm::Value *b = builder.CreateShuffleVector(rhs, right);
    a = builder.CreateBitCast(a, sums->getType()); // One lane is a scalar.
    b = builder.CreateBitCast(b, sums->getType());
    sums = isFloat(dot.dtype()) ? builder.CreateFAdd(sums, builder.CreateFMul(a, b))
                                : builder.CreateAdd(sums, builder.CreateMul(a, b));
  }
  return sums;
}

} // namespace

std::vector<DotInstruction> dotInstructionsOf(const TargetCpu &cpu) {
  std::vector<DotInstruction> instructions;
  for (const Row &row : rows)
    if (cpu.has(row.feature))
      instructions.push_back(row.instruction);
  instructions.insert(instructions.end(), {int16Pairs, widenedBf16});
  return instructions;
}

llvm::Value *emitDot(llvm::IRBuilder<> &builder, const TargetCpu &cpu, const Expr &dot,
                     llvm::Value *sums, llvm::Value *group, llvm::Value *groups) {
  if (rowsOf(dot) == 1) {
    // As one word, the group is broadcast by the load itself.
    llvm::Value *word =
        builder.CreateBitCast(group, builder.getIntNTy(group->getType()->getPrimitiveSizeInBits()));
    group = builder.CreateVectorSplat(dot.operand(2).lanes() / dot.operand(1).lanes(), word);
  }
  // Elsewhere a bfloat16 is plain bits.
  llvm::Type *type = dot.operand(2).dtype() == BFloat16
                         ? groups->getType()->getWithNewType(builder.getBFloatTy())
                         : groups->getType();
  llvm::Value *lhs = builder.CreateBitCast(group, type), *rhs = builder.CreateBitCast(groups, type);
  for (const Row &row : rows)
    if (cpu.has(row.feature) && computes(row, dot))
      return row.emit(builder, sums, lhs, rhs);
  return spellOut(builder, dot, sums, lhs, rhs);
}

} // namespace modelc::llvmgen
