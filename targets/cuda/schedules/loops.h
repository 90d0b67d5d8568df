// The GPU's schedules for Loops, and the choice among them.
#pragma once

#include "kernel/kernel_builder.h"
#include "schedule/recipe.h"

namespace modelc::cuda {

enum class LoopsConfig : uint8_t { Threads, Rows, Transpose };

std::string toString(LoopsConfig config);

Candidates<LoopsConfig> candidates(const Loops &loops);

/// `name` is for a kernel with one thread for each point, if it is to have a name of its own.
Recipes loopsRecipes(const Loops &loops, const ScheduleContext &context, OperandPacker &packer,
                     const std::string &name = "");

/// One thread for each point, or vector of points.
Launch buildThreads(const Loops &loops, std::string name, const Unaligned &unaligned);
/// The same for the threads of one block, which take turns if there are more points.
void computePointsInBlock(KernelBuilder &b, const Expr &thread, const Loops &loops,
                          const Unaligned &unaligned);

/// Several threads share each row, and combine their sums with warp shuffles.
Launch buildRows(const Loops &loops, std::string name, const Unaligned &unaligned);
/// The same with a whole block for each row.
Launch buildLongRows(const Loops &loops, std::string name, const Unaligned &unaligned);
/// The same for the threads of one block. All extents must be static.
void reduceRowsInBlock(KernelBuilder &b, const Expr &thread, const Loops &loops,
                       const Unaligned &unaligned);

// Each of these shares the reduced axes out among blocks. It gives no recipe for loops of another
// kind, and otherwise one that is guarded by their having few points and many terms.

/// Reductions that can be merged.
Recipes splitRecipes(const Loops &loops, const Machine &gpu, OperandPacker &packer,
                     const std::string &name);
/// A running sum.
Recipes scanRecipes(const Loops &loops, const Machine &gpu, OperandPacker &packer);
/// Updates that may collide, and so must be made in order.
Recipes scatterRecipes(const Loops &loops, OperandPacker &packer);

/// Whether it is pointwise work that reads across the direction in which it writes.
bool transposes(const Loops &loops);
/// Such work, with tiles transposed in shared memory.
Launch buildTranspose(const Loops &loops);

} // namespace modelc::cuda
