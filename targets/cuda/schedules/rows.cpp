#include "cuda/schedules/access.h"
#include "cuda/schedules/loops.h"
#include "cuda/schedules/monoid.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/kernel_builder.h"
#include "kernel/vectorize.h"

#include <algorithm>
#include <bit>

namespace modelc::cuda {
namespace {

constexpr int64_t smallestBlock = 128;
constexpr int64_t mostThreadsPerRow = 512;
/// A thread keeps up to this many vectors of its row in registers, and so reads them once.
constexpr int64_t mostVectorsInRegisters = 8;
/// With fewer rows a warp each would leave much of the GPU idle, so more threads share each.
constexpr int64_t fewRows = 1024;

/// How many threads share a row of this many vectors.
int64_t threadsPerRowFor(const Expr &vectors, const Expr &rowCount) {
  if (!vectors.isConstant())
    return provably(vectors > warpSize * mostVectorsInRegisters) ? smallestBlock : warpSize;
  const int64_t perThread = provably(rowCount <= fewRows) ? 2 : mostVectorsInRegisters;
  const int64_t whole = std::bit_ceil<uint64_t>(*vectors.asInteger());
  return whole <= warpSize ? whole
                           : std::clamp<int64_t>(whole / perThread, warpSize, mostThreadsPerRow);
}

/// What a team of threads does for one row.
class RowReducer {
public:
  RowReducer(KernelBuilder &b, Expr thread, const Loops &loops, int lanes, int64_t threadsPerRow)
      : b(b), thread(std::move(thread)), loops(loops),
        vectorize(lanes, VectorStyle::AlignedAccesses), row(extentsOf(loops.reduced)),
        threadsPerRow(threadsPerRow) {
    row.back() = row.back() / lanes;
    rounds = ceilDiv(product(row), threadsPerRow);
  }

  /// The teams of the block take the rows of this turn.
  void reduce(const Expr &turn) {
    const Expr number = turn * (thread.extent() / threadsPerRow) + thread / threadsPerRow;
    const Expr rowCount = pointCount(loops.axes);
    // Spare threads repeat the last row without storing it, so that all reach each shuffle and
    // barrier.
    const Expr isOwn = b.let("isOwn", number < rowCount);
    const Expr ownRow = b.let("row", min(number, max(rowCount - 1, 0)));
    bindings = {loops.axes, unflatten(ownRow, extentsOf(loops.axes))};

    for (const Reduction &reduction : loops.reductions)
      accumulate(Monoid::of(reduction, loops.reduced).value());
    if (!loops.stores.empty())
      b.when(isOwn & equal(thread % threadsPerRow, 0),
             [&] { b.write(bindings.apply(loops.stores)); });
    if (loops.innerStores.empty())
      return;
    const auto store = [&](const Expr &round) {
      const auto [here, active] = atRound(round);
      Stores stores = vectorize(here.apply(loops.innerStores, active));
      for (Store &one : stores)
        one = {one.buffer, one.offset, loadedOnce(one.value), one.predicate & isOwn};
      b.write(std::move(stores));
    };
    if (!staysInRegisters())
      return b.loop("round", rounds, store);
    for (int64_t round = 0; round < rounds.asInteger(); ++round)
      store(round);
  }

private:
  bool staysInRegisters() const {
    return rounds.isConstant() && provably(rounds <= mostVectorsInRegisters);
  }

  /// One of this thread's vectors, and whether it lies within the row.
  std::pair<Bindings, Expr> atRound(const Expr &round) const {
    const Expr position = round * threadsPerRow + thread % threadsPerRow;
    Indices at = unflatten(position, row);
    at.back() = at.back() * vectorize.lanes() + vectorize.lane();
    return {bindings.with(loops.reduced, at), position < product(row)};
  }

  /// `e` with the loads that an earlier reduction made taken from their registers.
  Expr loadedOnce(const Expr &e) {
    return !staysInRegisters() ? e : rewriteLoads(e, [&](const Expr &part) {
      if (!loaded.contains(part))
        loaded[part] = b.let("loaded", part);
      return loaded[part];
    });
  }

  void accumulate(const Monoid &monoid) {
    const auto add = [&](const Partials &partials, const Expr &round) {
      const auto [here, active] = atRound(round);
      Exprs vectors;
      for (const Expr &term : monoid.terms)
        vectors.push_back(loadedOnce(vectorize(here.apply(term, active))));
      partials[0].add(vectors, active);
    };
    const Partials partials =
        staysInRegisters() ? Partials{{b, monoid}} : reduceInRounds(b, monoid, 1, rounds, add);
    for (int64_t round = 0; staysInRegisters() && round < rounds.asInteger(); ++round)
      add(partials, round);
    partials[0].addTeam(thread, threadsPerRow);
    bindings = bindings.with(monoid.variables, partials[0].state);
  }

  KernelBuilder &b;
  Expr thread;
  const Loops &loops;
  Vectorizer vectorize;
  /// Its last extent counts vectors.
  Shape row;
  int64_t threadsPerRow;
  Expr rounds;
  /// The axes and the accumulators so far, and what they stand for.
  Bindings bindings;
  Substitution loaded;
};

int lanesOfRows(const Loops &loops, const Unaligned &unaligned) {
  return lanesDividing(loops.reduced.back().extent(),
                       lanesFor(loops.expressions(), loops.allStores(), unaligned));
}

Launch build(const Loops &loops, std::string name, int lanes, int64_t threadsPerRow) {
  KernelBuilder b(std::move(name), VectorStyle::AlignedAccesses);
  const Expr thread = b.threads(std::max(threadsPerRow, smallestBlock));
  RowReducer(b, thread, loops, lanes, threadsPerRow)
      .reduce(b.tasks(ceilDiv(pointCount(loops.axes), thread.extent() / threadsPerRow)));
  return b.finish();
}

} // namespace

Launch buildRows(const Loops &loops, std::string name, const Unaligned &unaligned) {
  const int lanes = lanesOfRows(loops, unaligned);
  return build(loops, std::move(name), lanes,
               threadsPerRowFor(pointCount(loops.reduced) / lanes, pointCount(loops.axes)));
}

Launch buildLongRows(const Loops &loops, std::string name, const Unaligned &unaligned) {
  return build(loops, std::move(name), lanesOfRows(loops, unaligned), 2 * smallestBlock);
}

void reduceRowsInBlock(KernelBuilder &b, const Expr &thread, const Loops &loops,
                       const Unaligned &unaligned) {
  const int lanes = lanesOfRows(loops, unaligned);
  const auto rounded = [](const Expr &count) -> int64_t {
    return std::bit_ceil<uint64_t>(count.asInteger().value());
  };
  const int64_t threads = rounded(thread.extent()),
                vectors = rounded(pointCount(loops.reduced) / lanes);
  // A team spans warps only if all rows take one turn, so no turn waits for the one before.
  const int64_t threadsPerRow =
      std::min(vectors, std::max({threads / rounded(pointCount(loops.axes)),
                                  std::min<int64_t>(vectors / mostVectorsInRegisters, warpSize),
                                  int64_t{2}}));
  b.loop("turn", ceilDiv(pointCount(loops.axes), threads / threadsPerRow), [&](const Expr &turn) {
    RowReducer(b, thread, loops, lanes, threadsPerRow).reduce(turn);
  });
}

} // namespace modelc::cuda
