// From a FusedProgram to steps of the plan.
#pragma once

#include "fusion/fused_program.h"
#include "plan/plan.h"
#include "schedule/recipe.h"

#include <span>

namespace modelc {

/// One region's part of the plan.
struct LoweredRegion {
  Steps steps;
  Layouts layouts;
  std::vector<Remark> remarks;
  Expr bytesSavedByFusion = 0;

  /// Adds what runs after it.
  void append(LoweredRegion next);
};

/// Schedules each kernel, and adds the loops and copies around the calls. A GPU has one level.
LoweredRegion lower(FusedProgram program, Device device, std::span<const ScheduleTarget> levels);

} // namespace modelc
