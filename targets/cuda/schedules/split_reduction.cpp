#include "cuda/schedules/split_reduction.h"

#include "cuda/schedules/access.h"
#include "cuda/schedules/loops.h"
#include "fusion/loop_analysis.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "schedule/point.h"

#include <algorithm>
#include <bit>

namespace modelc::cuda {
namespace {

/// Enough to keep memory busy.
constexpr int64_t blocksPerProcessor = 4;
/// With fewer loads for each thread, merging would take longer than it saves.
constexpr int64_t fewestRounds = 4;
/// Where results lie side by side, this many threads read a cache line of them.
constexpr int64_t mostThreadsAcross = 8;
constexpr int64_t mostResultsPerBlock = mostThreadsAcross * mostLanes;

/// One block takes a shorter row in the time that merging would. A row of dynamic length gets only
/// a warp otherwise, and so counts as long sooner.
constexpr int64_t longRow = 16384, longDynamicRow = 2048;
/// A thread for each result is slow beyond this many terms, unless the results fill the GPU.
constexpr int64_t longColumn = 256;
/// Less work does not pay for a launch for each of several reductions.
constexpr int64_t fewestElementsForStages = 1 << 16;

Expr isWorthSplitting(const Loops &loops, const Machine &gpu) {
  const Expr points = pointCount(loops.axes), terms = pointCount(loops.reduced);
  if (isContiguousAlongRows(loops))
    return terms.isConstant() ? (terms >= longRow) & (points < gpu.processors)
                              : (terms >= longDynamicRow) & (points < 16 * gpu.processors);
  const bool hasStages = loops.reductions.size() > 1 || !loops.innerStores.empty();
  return (terms >= longColumn) & (points < manyThreads) &
         (hasStages ? points * terms >= fewestElementsForStages : true);
}

std::function<Launch(const Unaligned &)> builderOf(SplitReduction split, std::string name) {
  return [split = std::move(split), name = std::move(name)](const Unaligned &unaligned) {
    KernelBuilder b(name, VectorStyle::AlignedAccesses);
    split.emit(b, b.threads(threadsOfSplit), unaligned);
    return b.finish();
  };
}

/// Takes the first reduction out of the loops, which then load its results.
Loops takeFirstReduction(Loops &loops, OperandPacker &packer) {
  Loops first{loops.axes, loops.reduced, {loops.reductions.front()}};
  loops.reductions.erase(loops.reductions.begin());
  Substitution loads;
  for (const Accumulator &accumulator : first.reductions.front()) {
    const Value totals =
        packer.uninitialized(accumulator.variable.dtype(), extentsOf(loops.axes), "totals");
    first.stores.push_back({totals, offsetAlong(loops.axes), accumulator.variable});
    loads[accumulator.variable] = totals.at(offsetAlong(loops.axes));
  }
  loops.change([&](const Expr &e) { return substitute(e, loads); });
  return first;
}

/// Loops without a reduction as pointwise work over all their axes.
Loops asPointwise(const Loops &loops, bool isAlongRows) {
  Loops all{.axes =
                isAlongRows ? concat(loops.axes, loops.reduced) : concat(loops.reduced, loops.axes),
            .stores = loops.innerStores};
  for (Store store : loops.stores) {
    store.predicate = store.predicate & equal(offsetAlong(loops.reduced), 0);
    all.stores.push_back(std::move(store));
  }
  return prepareLoops(std::move(all));
}

} // namespace

/// A block has a tile of results, `across` threads wide, and a part of their terms. A thread's
/// vector lies along whichever of the two is contiguous.
struct SplitReduction::Layout {
  int termLanes = 1;
  int pointLanes = 1;
  int64_t across = 1;
  Expr tiles;
  Expr parts;

  /// The threads that share a result.
  int64_t team() const { return threadsOfSplit / across; }
};

SplitReduction::SplitReduction(Loops given, const Machine &gpu, OperandPacker &packer)
    : loops(std::move(given)), monoid(Monoid::of(loops.reductions.at(0), loops.reduced).value()),
      mostBlocks(blocksPerProcessor * gpu.processors) {
  const int64_t perBlock = isContiguousAlongRows(loops) ? 1 : mostResultsPerBlock;
  for (const Expr &variable : monoid.variables)
    ofBlocks.push_back(packer.uninitialized(variable.dtype(), {mostBlocks * perBlock}, "partial"));
}

SplitReduction::Layout SplitReduction::layoutFor(const Unaligned &unaligned) const {
  const int lanes = lanesFor(loops.expressions(), loops.stores, unaligned);
  const Expr points = pointCount(loops.axes);
  Layout layout;
  if (isContiguousAlongRows(loops)) {
    layout.termLanes = lanesDividing(loops.reduced.back().extent(), lanes);
  } else if (!loops.axes.empty()) {
    layout.pointLanes = lanesDividing(loops.axes.back().extent(), lanes);
    layout.across = std::bit_ceil<uint64_t>(
        std::min((points / layout.pointLanes).bounds().max, mostThreadsAcross));
  }
  layout.tiles = ceilDiv(points, layout.pointLanes * layout.across);
  const Expr wanted =
      ceilDiv(pointCount(loops.reduced), layout.termLanes * layout.team() * fewestRounds);
  layout.parts = max(min(wanted, mostBlocks / max(layout.tiles, 1)), 1);
  return layout;
}

Expr SplitReduction::emit(KernelBuilder &b, const Expr &thread, const Unaligned &unaligned) const {
  const Layout layout = layoutFor(unaligned);
  const Expr task = b.tasks(layout.tiles * layout.parts);
  const Expr tile = b.let("tile", task / layout.parts), part = b.let("part", task % layout.parts);
  const Vectorizer vectorize(layout.termLanes * layout.pointLanes, VectorStyle::AlignedAccesses);
  const auto placeAlong = [&](const Exprs &axes, const Expr &vector, int lanes, const Expr &lane) {
    Shape extents = extentsOf(axes);
    if (lanes == 1)
      return unflatten(vector, extents);
    extents.back() = extents.back() / lanes;
    Indices at = unflatten(vector, extents);
    at.back() = at.back() * lanes + lane;
    return at;
  };

  const Expr result = b.let("result", tile * layout.across + thread % layout.across);
  const Expr isOwn = result < pointCount(loops.axes) / layout.pointLanes;
  const Expr vectors = pointCount(loops.reduced) / layout.termLanes;
  // The parts are interleaved, so that blocks which run together read neighbouring memory.
  const Expr stride = layout.parts * layout.team();
  const auto addRound = [&](const Partials &partials, const Expr &round) {
    const Expr vector =
        b.let("vector", round * stride + part * layout.team() + thread / layout.across);
    const Expr active = isOwn & (vector < vectors);
    const Bindings here{
        concat(loops.axes, loops.reduced),
        concat(placeAlong(loops.axes, result, layout.pointLanes, vectorize.lane()),
               placeAlong(loops.reduced, vector, layout.termLanes, vectorize.lane()))};
    Exprs terms;
    for (const Expr &term : monoid.terms)
      terms.push_back(b.let("terms", vectorize(here.apply(term, active))));
    for (int lane = 0; lane < layout.pointLanes; ++lane)
      partials[lane].add(layout.pointLanes > 1 ? atLane(terms, lane) : terms, active);
  };
  const Partials partials =
      reduceInRounds(b, monoid, layout.pointLanes, ceilDiv(vectors, stride), addRound);
  for (const Partial &partial : partials)
    partial.addTeam(thread, layout.team(), layout.across);

  const Expr isLast = mergeParts(b, thread, layout, task, partials);
  b.when(isLast & isOwn & (thread < layout.across), [&] {
    for (int lane = 0; lane < layout.pointLanes; ++lane)
      b.write(storesAt(
          loops.stores, concat(loops.axes, monoid.variables),
          concat(placeAlong(loops.axes, result, layout.pointLanes, lane), partials[lane].state)));
  });
  return layout.tiles * layout.parts;
}

Expr SplitReduction::mergeParts(KernelBuilder &b, const Expr &thread, const Layout &layout,
                                const Expr &task, const Partials &partials) const {
  if (layout.parts.is(1))
    return true;
  const auto offsetOf = [&](const Expr &block, int lane) {
    return (block * layout.across + thread % layout.across) * layout.pointLanes + lane;
  };
  const Expr isLast = b.declare("isLast", true);
  const Value arrivals =
      b.local("arrivals", DType::UInt32, mostBlocks, LocalBuffer::Space::Counters);
  b.when(layout.parts > 1, [&] {
    for (int lane = 0; lane < layout.pointLanes; ++lane)
      for (size_t i = 0; i < ofBlocks.size(); ++i)
        b.write(
            {{ofBlocks[i], offsetOf(task, lane), partials[lane].state[i], thread < layout.across}});
    const Expr tile = task / layout.parts;
    b.assign({isLast}, {b.call({"arrivesLast", {{arrivals, tile, true}}, {layout.parts}}, "arrived",
                               DType::Bool)});
    b.when(isLast, [&] {
      for (const Partial &partial : partials)
        b.assign(partial.state, monoid.identity);
      b.loop("round", ceilDiv(layout.parts, layout.team()), [&](const Expr &round) {
        const Expr part = round * layout.team() + thread / layout.across;
        for (int lane = 0; lane < layout.pointLanes; ++lane) {
          Exprs state;
          for (const Value &values : ofBlocks)
            state.push_back(
                values.at(offsetOf(tile * layout.parts + part, lane), 1, part < layout.parts));
          partials[lane].add(state, part < layout.parts);
        }
      });
      for (const Partial &partial : partials)
        partial.addTeam(thread, layout.team(), layout.across);
    });
  });
  return isLast;
}

Recipes splitRecipes(const Loops &given, const Machine &gpu, OperandPacker &packer,
                     const std::string &name) {
  if (given.reductions.empty() || !isMergeable(given))
    return {};
  Recipe recipe{.schedule = "split reduction", .guard = isWorthSplitting(given, gpu)};
  if (recipe.guard.is(0))
    return {};
  Loops loops = given;
  while (loops.reductions.size() > (loops.innerStores.empty() ? 1 : 0))
    recipe.earlierStages.push_back(
        builderOf({takeFirstReduction(loops, packer), gpu, packer}, name));
  if (loops.innerStores.empty())
    recipe.build = builderOf({loops, gpu, packer}, name);
  else
    recipe.build =
        std::bind_front(buildThreads, asPointwise(loops, isContiguousAlongRows(given)), "map");
  return {recipe};
}

} // namespace modelc::cuda
