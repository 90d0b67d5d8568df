#include "cpu/loops/loops.h"

#include "cpu/conv/windows.h"
#include "cpu/loops/loops_common.h"
#include "cpu/loops/points.h"
#include "cpu/loops/rows.h"
#include "fusion/loop_analysis.h"
#include "schedule/point.h"

#include <fmt/format.h>

namespace modelc::cpu {
namespace {

using enum LoopsConfig::Kind;

Launch build(const Loops &loops, const LoopsConfig &config, VectorUnit unit) {
  switch (config.kind) {
  case Points:
    return buildPoints(loops, config.lanes);
  case Rows:
    return buildRows(loops, config.lanes, unit);
  case Windows:
    return buildWindows(loops, config.lanes);
  }
  std::unreachable();
}

} // namespace

std::string toString(const LoopsConfig &config) {
  constexpr std::array names{"points", "rows", "windows"};
  return fmt::format("{}, {} lanes", names[std::to_underlying(config.kind)], config.lanes);
}

Candidates<LoopsConfig> candidates(const Loops &loops, const Machine &machine) {
  const int lanes = machine.vectors.floatLanes();
  if (machine.vectors.isScalar())
    return preferring<LoopsConfig>({reducesAlongRows(loops) ? Rows : Points, 1}, {});
  if (reducesAlongRows(loops))
    return preferring<LoopsConfig>(
        {Rows, lanesForRows(loops, machine.vectors)},
        {{Rows, lanes}, {Rows, 2 * lanes}, {Rows, vectorsInLockstep * lanes}});
  std::vector<LoopsConfig> configs;
  if (slidesWindow(loops, lanes))
    configs.push_back({Windows, lanes});
  for (const int width : lanesForPoints(loops, machine.vectors))
    configs.push_back({Points, width});
  // A maximum gains nothing from the FMA units, and a small one is quicker unrolled.
  const bool isSmallExtreme = configs.front().kind == Windows && isSmallWindow(loops, 3 * 3) &&
                              loops.reductions[0][0].combiner() != Op::Add;
  return preferring(configs[isSmallExtreme ? 1 : 0], configs);
}

Recipe loopsRecipe(const Loops &given, const ScheduleContext &context) {
  const Loops loops = prepareLoops(given);
  const LoopsConfig config = context.choose(candidates(loops, context.machine));
  return {toString(config), [loops, config, unit = context.machine.vectors](const Unaligned &) {
            return build(loops, config, unit);
          }};
}

} // namespace modelc::cpu
