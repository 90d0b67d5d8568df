// All that kernel passes and schedules know about the processor that they compile for.
#pragma once

#include "ir/expr/expr.h"
#include "machine/precision.h"

namespace modelc {

/// The vector registers of a CPU.
struct VectorUnit {
  int bytes = 16;
  int registers = 16;
  /// Whether an engine compiles the code again, as for WebAssembly. It makes all the loads of a
  /// loop's body first, so each needs a register, and it unrolls by itself.
  bool isVirtual = false;

  int floatLanes() const { return bytes / 4; }
  /// Such a CPU is a microcontroller. It runs one instruction at a time, and its code, weights and
  /// tensors must all be small.
  bool isScalar() const { return floatLanes() == 1; }

  static constexpr VectorUnit sse() { return {16, 16}; }
  static constexpr VectorUnit avx2() { return {32, 16}; }
  static constexpr VectorUnit avx512() { return {64, 32}; }
  static constexpr VectorUnit neon() { return {16, 32}; }
  /// An engine on x86 keeps one register for itself.
  static constexpr VectorUnit wasm() { return {16, 15, true}; }
  /// A Cortex-M's floating-point unit, whose "vectors" have one lane.
  static constexpr VectorUnit scalar() { return {4, 32}; }
};

/// How a kernel fetches ahead of data that it reads once, from main memory.
struct Prefetching {
  /// The cache to fetch into: 1 or 2.
  int64_t level;
  /// From one prefetch to the next. The hardware is left to fetch the lines between.
  int64_t strideBytes;
  int64_t aheadBytes;

  static constexpr Prefetching everyLine() { return {1, 64, 4096}; }
  static constexpr Prefetching everyOtherLine() { return {2, 128, 8192}; }
};

struct Caches {
  int64_t lineBytes = 64;
  /// What a kernel can count on keeping near one processor: part of a core's second-level cache,
  /// or a GPU block's shared memory.
  int64_t localBytes = 0;
  Prefetching prefetching = Prefetching::everyLine();
  /// The shared memory of a GPU's multiprocessor, which its resident blocks divide.
  int64_t processorBytes = 0;
};

/// An instruction that multiplies a group of neighbours along the K axis, and adds them to one sum.
struct DotInstruction {
  std::string_view name;
  DType lhs;
  DType rhs;
  DType sum;
  int groupSize = 1;
  /// What it rounds floats to.
  Precision precision = Precision::Fp32;
  /// A CPU's instruction takes one row of the left operand, or a matrix of two.
  int rows = 1;
};

/// More products than a sum of 16 bits is ever trusted with.
inline constexpr int64_t manyTerms = 1 << 15;

struct Machine {
  VectorUnit vectors;
  Caches caches;
  /// A GPU's multiprocessors. A CPU's threads are only chosen when the model is loaded.
  int processors = 1;
  /// The best first.
  std::vector<DotInstruction> dots;
  /// Whether the library has code for other CPUs too. Schedules must then pack weights in a form
  /// that does not depend on the machine, so that one copy serves all.
  bool sharesWeights = false;
  /// Of the GPU that the numbers above are from: 90 for sm_90.
  int architecture = 0;

  /// The best instruction whose operand types hold integers in these ranges, and whose sum holds
  /// `terms` of their products. Null if there is none.
  const DotInstruction *dotFor(Interval lhs, Interval rhs, int64_t terms = manyTerms) const;
  /// The best that multiplies floats in a reduced precision. Null if there is none.
  const DotInstruction *dotFor(Precision precision) const;
};

} // namespace modelc
