#include "cpu/loops/loops_common.h"
#include "fusion/loop_analysis.h"
#include "fusion/passes/kernel_pass.h"
#include "fusion/passes/replace_kernels.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc::cpu {
namespace {

/// A kernel with fewer tasks than this leaves the cores of a large machine idle.
constexpr int64_t fewestTasks = 16;
/// A split aims for this many, so that uneven cores can still share them out.
constexpr int64_t wantedTasks = 64;
/// With fewer parts, the gain would not pay for a second kernel.
constexpr int64_t fewestParts = 4;

/// How many parts to cut the outermost reduced axis into; 1 if the loops should stay whole.
int64_t partsFor(const Loops &loops, VectorUnit unit) {
  const std::optional<int64_t> terms = pointCount(loops.reduced).asInteger();
  if (loops.reductions.size() != 1 || loops.reduced.empty() || !loops.innerStores.empty() ||
      !isAssociative(loops) || !terms || *terms > largestEstimate)
    return 1;
  // A task takes at least one row, or else one group of vectors side by side.
  const int64_t points = std::max<int64_t>(typicalValue(pointCount(loops.axes), assumed::batch), 1);
  const int64_t abreast = reducesAlongRows(loops) ? 1 : vectorsInLockstep * unit.floatLanes();
  const int64_t tasks = divideCeil(points, abreast);
  if (tasks >= fewestTasks)
    return 1;
  const int lanes = unit.floatLanes();
  const int64_t cycles = *terms / lanes * std::min(points, abreast) * cyclesPerVector(loops, lanes);
  const int64_t extent = *loops.reduced[0].extent().asInteger();
  const int64_t most = std::min({cycles / cyclesPerTask, divideCeil(wantedTasks, tasks), extent});
  if (most < fewestParts)
    return 1;
  // Parts of equal length need no masked loads.
  for (int64_t parts = most; 2 * parts > most; --parts)
    if (extent % parts == 0)
      return parts;
  return divideCeil(extent, divideCeil(extent, most));
}

/// The loops that reduce each part, and those that combine the parts and do the stores.
std::pair<Loops, Loops> split(const Loops &loops, int64_t parts) {
  const Expr &outer = loops.reduced[0];
  const Expr part = axis("part", parts), within = axis("within", ceilDiv(outer.extent(), parts));
  const Expr position = part * within.extent() + within;

  Loops first{.axes = concat({part}, loops.axes), .reduced = loops.reduced, .reductions = {{}}};
  first.reduced[0] = within;
  Loops second{.axes = loops.axes, .reduced = {part}, .reductions = {{}}, .stores = loops.stores};
  for (const Accumulator &accumulator : loops.reductions[0]) {
    const auto &[variable, initial, next] = accumulator;
    const auto adding = [&](const Expr &term) {
      return Accumulator{variable, initial, binary(accumulator.combiner(), variable, term)};
    };
    const Value partials(
        fmt::format("{}.parts{}", loops.stores[0].buffer.name(), first.stores.size()),
        variable.dtype(), extentsOf(first.axes));
    const Expr term = substitute(accumulator.element(), {outer}, {position});
    first.reductions[0].push_back(adding(guarded(position < outer.extent(), term, initial)));
    first.stores.push_back({partials, offsetAlong(first.axes), variable});
    second.reductions[0].push_back(adding(partials.at(offsetAlong(first.axes))));
  }
  return {first, second};
}

} // namespace

/// Cuts a long reduction with few results, such as a global pooling, into parts that threads can
/// share, and adds a kernel that combines them. The parts follow from the shape alone, so results
/// do not depend on the thread count. Leaves a kernel alone if it does more after reducing, as a
/// norm does, or if the number of its terms is dynamic.
bool splitReductions(FusedProgram &program, const PassTarget &target) {
  return replaceKernels(program, [&](const FusedKernel &kernel) -> FusedNodes {
    const Loops *given = kernel.as<Loops>();
    if (!given || given->reductions.empty())
      return {};
    const Loops loops = coalesceAxes(*given);
    const int64_t parts = partsFor(loops, target.machine.vectors);
    if (parts == 1)
      return {};
    const auto [first, second] = split(loops, parts);
    return {FusedKernel{first, kernel.origins}, FusedKernel{second, kernel.origins}};
  });
}

} // namespace modelc::cpu
