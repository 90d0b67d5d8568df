#include "cuda/schedules/access.h"
#include "cuda/schedules/loops.h"
#include "fusion/loop_analysis.h"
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

class RowBuilder {
public:
  RowBuilder(const Loops &loops, std::string name, int lanes)
      : loops(loops), vectorize(lanes, VectorStyle::AlignedAccesses), row(extentsOf(loops.reduced)),
        rowCount(pointCount(loops.axes)),
        threadsPerRow(threadsPerRowFor(product(row) / lanes, rowCount)),
        b(std::move(name), VectorStyle::AlignedAccesses),
        thread(b.threads(std::max(threadsPerRow, smallestBlock))) {
    row.back() = row.back() / lanes;
    rounds = ceilDiv(product(row), threadsPerRow);
  }

  Launch build() {
    const Expr rowsPerBlock = thread.extent() / threadsPerRow;
    const Expr number =
        b.tasks(ceilDiv(rowCount, rowsPerBlock)) * rowsPerBlock + thread / threadsPerRow;
    // Spare threads repeat the last row without storing it, so that all reach each shuffle and
    // barrier.
    const Expr isOwn = b.let("isOwn", number < rowCount);
    const Expr ownRow = b.let("row", min(number, max(rowCount - 1, 0)));
    bindings = {loops.axes, unflatten(ownRow, extentsOf(loops.axes))};

    for (const Reduction &reduction : loops.reductions)
      for (const Accumulator &accumulator : reduction)
        accumulate(accumulator);
    if (!loops.stores.empty())
      b.when(isOwn & equal(thread % threadsPerRow, 0),
             [&] { b.write(bindings.apply(loops.stores)); });
    if (!loops.innerStores.empty())
      alongRow([&](const Bindings &here, const Expr &active) {
        Stores stores = vectorize(here.apply(loops.innerStores, active));
        for (Store &store : stores)
          store = {store.buffer, store.offset, loadedOnce(store.value), store.predicate & isOwn};
        b.write(std::move(stores));
      });
    return b.finish();
  }

private:
  bool staysInRegisters() const {
    return rounds.isConstant() && provably(rounds <= mostVectorsInRegisters);
  }

  /// Calls `body(bindings, active)` on each of this thread's vectors.
  template <class Body> void alongRow(const Body &body) {
    const auto atRound = [&](const Expr &round) {
      const Expr position = round * threadsPerRow + thread % threadsPerRow;
      Indices at = unflatten(position, row);
      at.back() = at.back() * vectorize.lanes() + vectorize.lane();
      body(bindings.with(loops.reduced, at), position < product(row));
    };
    if (!staysInRegisters())
      return b.loop("round", rounds, atRound);
    for (int64_t round = 0; round < rounds.asInteger(); ++round)
      atRound(round);
  }

  /// `e` with the loads that an earlier reduction made taken from their registers.
  Expr loadedOnce(const Expr &e) {
    return !staysInRegisters() ? e : rewriteLoads(e, [&](const Expr &part) {
      if (!loaded.contains(part))
        loaded[part] = b.let("loaded", part);
      return loaded[part];
    });
  }

  void accumulate(const Accumulator &accumulator) {
    const DType type = accumulatorType(accumulator, rounds * vectorize.lanes());
    const Expr partial = b.declare("partial", cast(type, accumulator.initial));
    alongRow([&](const Bindings &here, const Expr &active) {
      const Expr elements = loadedOnce(vectorize(here.apply(accumulator.element(), active)));
      Expr updated = partial;
      for (int lane = 0; lane < vectorize.lanes(); ++lane)
        updated = binary(accumulator.combiner(), updated, cast(type, extract(elements, lane)));
      b.assign({partial}, {select(active, updated, partial)});
    });
    const Expr total = combineAcrossRow(accumulator.combiner(), partial);
    bindings.bind(accumulator.variable, b.let("result", cast(accumulator.variable.dtype(), total)));
  }

  /// Every thread of the row gets the result.
  Expr combineAcrossRow(Op combiner, const Expr &partial) {
    for (int mask = std::min<int64_t>(threadsPerRow, warpSize) / 2; mask > 0; mask /= 2)
      b.assign({partial}, {binary(combiner, partial, b.let("other", shuffleXor(partial, mask)))});
    if (threadsPerRow <= warpSize)
      return partial;

    const Value warps =
        b.local("warps", partial.dtype(), thread.extent() / warpSize, LocalBuffer::Space::Shared);
    b.write({{warps, thread / warpSize, partial, equal(thread % warpSize, 0)}});
    b.barrier();
    const Expr first = thread / threadsPerRow * (threadsPerRow / warpSize);
    Expr total = warps.at(first);
    for (int64_t warp = 1; warp < threadsPerRow / warpSize; ++warp)
      total = binary(combiner, total, warps.at(first + warp));
    return total;
  }

  const Loops &loops;
  Vectorizer vectorize;
  /// Its last extent counts vectors.
  Shape row;
  Expr rowCount;
  int64_t threadsPerRow;
  KernelBuilder b;
  Expr thread;
  Expr rounds;
  /// The axes and the accumulators so far, and what they stand for.
  Bindings bindings;
  Substitution loaded;
};

} // namespace

Launch buildRows(const Loops &loops, std::string name, const Unaligned &unaligned) {
  const int lanes = lanesFor(loops.expressions(), loops.allStores(), unaligned);
  return RowBuilder(loops, std::move(name), lanesDividing(loops.reduced.back().extent(), lanes))
      .build();
}

} // namespace modelc::cuda
