// The GPU's schedules for Loops, and the choice among them.
#pragma once

#include "schedule/recipe.h"

namespace modelc::cuda {

enum class LoopsConfig : uint8_t { Threads, Rows, Transpose };

std::string toString(LoopsConfig config);

Candidates<LoopsConfig> candidates(const Loops &loops);

/// `name` is for a kernel with one thread for each point, if it is to have a name of its own.
Recipe loopsRecipe(const Loops &loops, const ScheduleContext &context, std::string name = "");

/// One thread for each point, or vector of points.
Launch buildThreads(const Loops &loops, std::string name, const Unaligned &unaligned);

/// Several threads share each row, and combine their sums with warp shuffles.
Launch buildRows(const Loops &loops, std::string name, const Unaligned &unaligned);

/// Whether it is pointwise work that reads across the direction in which it writes.
bool transposes(const Loops &loops);
/// Such work, with tiles transposed in shared memory.
Launch buildTranspose(const Loops &loops);

} // namespace modelc::cuda
