// Chooses among the CPU's schedules for Loops.
#pragma once

#include "schedule/recipe.h"

namespace modelc::cpu {

struct LoopsConfig {
  /// See points.h, rows.h and conv/windows.h.
  enum class Kind : uint8_t { Points, Rows, Windows };

  Kind kind = Kind::Points;
  /// The elements that are worked on at once. They may fill several registers.
  int lanes = 1;

  bool operator==(const LoopsConfig &) const = default;
};

/// "rows, 32 lanes".
std::string toString(const LoopsConfig &config);

/// `loops` have been through prepareLoops().
Candidates<LoopsConfig> candidates(const Loops &loops, const Machine &machine);

Recipe loopsRecipe(const Loops &loops, const ScheduleContext &context);

} // namespace modelc::cpu
