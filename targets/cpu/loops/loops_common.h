// Loop shapes that the CPU schedules share.
#pragma once

#include "fusion/fused_kernel.h"
#include "kernel/kernel_builder.h"
#include "kernel/vectorize.h"

namespace modelc::cpu {

/// A long chain of arithmetic, such as exp, keeps the core busy only if this many run side by side.
inline constexpr int vectorsInLockstep = 4;
/// Over a microsecond: a few times what it costs to involve another thread.
inline constexpr int64_t cyclesPerTask = 4'000;

/// Runs `body` at each point of `extents`, in parallel. Points are grouped so that each task is
/// worth handing to a thread, going by a rough count of the cycles that one takes.
void forEachInParallel(KernelBuilder &b, const Shape &extents, const Expr &cyclesPerPoint,
                       const std::function<void(const Indices &)> &body);

/// Covers [0, extent) with whole vectors and then a partial one. `body` gets each lane's position,
/// and whether that is in range.
void forEachVector(KernelBuilder &b, const Vectorizer &vectorize, const Expr &extent,
                   const std::function<void(const Expr &, const Expr &)> &body);

/// The comparisons of indices that guard a kernel's loads and depend on none of `varying`: those
/// of padding.
Exprs borderTests(const Loops &loops, const Exprs &varying);
Expr allOf(const Exprs &tests);
/// `e` where those tests hold.
Expr assuming(const Exprs &tests, const Expr &e);

/// A rough count of the cycles that one vector of these expressions takes.
int64_t estimateCycles(const Exprs &expressions);
/// The same for the work of these loops in a vector of any width.
int64_t cyclesPerVector(const Loops &loops, int lanes);

} // namespace modelc::cpu
