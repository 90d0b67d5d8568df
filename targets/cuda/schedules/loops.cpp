#include "cuda/schedules/loops.h"

#include "fusion/loop_analysis.h"
#include "ir/expr/index.h"
#include "ir/expr/shape.h"
#include "schedule/point.h"

namespace modelc::cuda {
namespace {

using enum LoopsConfig;

/// A reduction this long, with fewer results than this, needs more threads than it has results.
constexpr int64_t longReduction = 256;
constexpr int64_t fewResults = 4096;

bool needsMoreThreads(const Loops &loops) {
  return isAssociative(loops) && provably(pointCount(loops.reduced) >= longReduction) &&
         provably(pointCount(loops.axes) < fewResults);
}

} // namespace

std::string toString(LoopsConfig config) {
  constexpr std::array names{"threads", "rows", "transpose"};
  return names[std::to_underlying(config)];
}

Candidates<LoopsConfig> candidates(const Loops &loops) {
  if (reducesAlongRows(loops) || needsMoreThreads(loops))
    return preferring(Rows, {Threads});
  return preferring(transposes(loops) ? Transpose : Threads, {Threads});
}

Recipe loopsRecipe(const Loops &given, const ScheduleContext &context, std::string name) {
  const Loops coalesced = coalesceAxes(given);
  const LoopsConfig config = context.choose(candidates(coalesced));
  if (config == Rows)
    return {toString(config), std::bind_front(buildRows, coalesced, "rows")};
  const Loops loops = prepareLoops(coalesced);
  if (config == Transpose)
    return {toString(config), [loops](const Unaligned &) { return buildTranspose(loops); }};
  if (name.empty())
    name = loops.reductions.empty() ? "map" : "reduce";
  return {toString(config), std::bind_front(buildThreads, loops, std::move(name))};
}

} // namespace modelc::cuda
