#include "cuda/schedules/loops.h"

#include "cuda/schedules/monoid.h"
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
  return provably(pointCount(loops.reduced) >= longReduction) &&
         provably(pointCount(loops.axes) < fewResults);
}

Recipe unsplitRecipe(const Loops &coalesced, const ScheduleContext &context, std::string name) {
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

} // namespace

std::string toString(LoopsConfig config) {
  constexpr std::array names{"threads", "rows", "transpose"};
  return names[std::to_underlying(config)];
}

Candidates<LoopsConfig> candidates(const Loops &loops) {
  if (isMergeable(loops) && (isContiguousAlongRows(loops) || needsMoreThreads(loops)))
    return preferring(Rows, {Threads});
  return preferring(transposes(loops) ? Transpose : Threads, {Threads});
}

Recipes loopsRecipes(const Loops &given, const ScheduleContext &context, OperandPacker &packer,
                     const std::string &name) {
  const Loops loops = coalesceAxes(given);
  Recipes recipes =
      concat(splitRecipes(loops, context.machine, packer, name.empty() ? "split" : name),
             scanRecipes(loops, context.machine, packer), scatterRecipes(loops, packer));
  if (recipes.empty() || !provably(recipes.back().guard))
    recipes.push_back(unsplitRecipe(loops, context, name));
  return recipes;
}

} // namespace modelc::cuda
