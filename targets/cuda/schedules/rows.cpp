#include "cuda/schedules/schedules.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/vectorize.h"

#include <algorithm>
#include <bit>

namespace modelc::cuda {
namespace {

constexpr int64_t smallestBlock = 128;
constexpr int64_t largestTeam = 512;
/// A thread keeps up to this many vectors of its row in registers, and so reads them once.
constexpr int64_t mostStepsInRegisters = 8;
/// With fewer rows a warp each would leave much of the GPU idle, so teams are larger.
constexpr int64_t fewRows = 1024;

/// How many threads share a row of this many vectors.
int64_t teamFor(const Expr &vectors, const Expr &rowCount) {
  if (!vectors.isConstant())
    return provably(vectors > warpSize * mostStepsInRegisters) ? smallestBlock : warpSize;
  const int64_t steps = provably(rowCount <= fewRows) ? 2 : mostStepsInRegisters;
  const int64_t whole = std::bit_ceil<uint64_t>(*vectors.asInteger());
  return whole <= warpSize ? whole : std::clamp<int64_t>(whole / steps, warpSize, largestTeam);
}

class RowSchedule {
public:
  RowSchedule(const FusedKernel &kernel, std::string name, int lanes)
      : kernel(kernel), vectorize(lanes, VectorStyle::AlignedAccesses),
        row(extentsOf(kernel.reduced)), rowCount(product(extentsOf(kernel.axes))),
        team(teamFor(product(row) / lanes, rowCount)), b(std::move(name), HalfCasts::Native),
        thread(b.threads(std::max(team, smallestBlock))) {
    row.back() = row.back() / lanes;
    steps = ceilDiv(product(row), team);
  }

  Variant build() {
    const Expr rowsPerBlock = thread.extent() / team;
    const Expr number = b.tasks(ceilDiv(rowCount, rowsPerBlock)) * rowsPerBlock + thread / team;
    // Spare teams repeat the last row without storing it, so that all reach each shuffle and
    // barrier.
    const Expr isOwn = b.let("isOwn", number < rowCount);
    names = kernel.axes;
    meanings = unflatten(b.let("row", min(number, max(rowCount - 1, 0))), extentsOf(kernel.axes));

    for (const Sweep &sweep : kernel.sweeps)
      for (const Accumulator &accumulator : sweep)
        accumulate(accumulator);
    if (!kernel.stores.empty())
      b.when(isOwn & equal(thread % team, 0),
             [&] { b.write(storesAt(kernel.stores, names, meanings)); });
    if (!kernel.sweptStores.empty())
      alongRow([&](const Exprs &from, const Exprs &to, const Expr &active) {
        Stores stores = vectorize(storesAt(kernel.sweptStores, from, to, active));
        for (Store &store : stores)
          store = {store.buffer, store.offset, loadedOnce(store.value), store.predicate & isOwn};
        b.write(std::move(stores));
      });
    return b.finish();
  }

private:
  bool staysInRegisters() const {
    return steps.isConstant() && provably(steps <= mostStepsInRegisters);
  }

  /// Calls `body(from, to, active)` on each of this thread's vectors.
  template <class Body> void alongRow(const Body &body) {
    const auto atStep = [&](const Expr &step) {
      const Expr position = step * team + thread % team;
      Indices at = unflatten(position, row);
      at.back() = at.back() * vectorize.lanes() + vectorize.lane();
      body(concat(names, kernel.reduced), concat(meanings, at), position < product(row));
    };
    if (!staysInRegisters())
      return b.loop("step", steps, atStep);
    for (int64_t step = 0; step < steps.asInteger(); ++step)
      atStep(step);
  }

  /// `e` with the loads that an earlier sweep made taken from their registers.
  Expr loadedOnce(const Expr &e) {
    return !staysInRegisters() ? e : rewrite(e, [&](const Expr &part) {
      if (part.op() != Op::Load)
        return part;
      if (!loaded.contains(part))
        loaded[part] = b.let("loaded", part);
      return loaded[part];
    });
  }

  void accumulate(const Accumulator &accumulator) {
    const DType type = accumulatorType(accumulator, steps * vectorize.lanes());
    const Expr partial = b.declare("partial", cast(type, accumulator.initial));
    alongRow([&](const Exprs &from, const Exprs &to, const Expr &active) {
      const Expr elements = loadedOnce(vectorize(valueAt(accumulator.element(), from, to, active)));
      Expr updated = partial;
      for (int lane = 0; lane < vectorize.lanes(); ++lane)
        updated = binary(accumulator.combiner(), updated, cast(type, extract(elements, lane)));
      b.assign({partial}, {select(active, updated, partial)});
    });
    names.push_back(accumulator.variable);
    meanings.push_back(b.let("result", cast(accumulator.variable.dtype(),
                                            combineAcrossTeam(accumulator.combiner(), partial))));
  }

  /// Every member of the team gets the result.
  Expr combineAcrossTeam(Op combiner, const Expr &partial) {
    for (int mask = std::min<int64_t>(team, warpSize) / 2; mask > 0; mask /= 2)
      b.assign({partial}, {binary(combiner, partial, b.let("other", shuffleXor(partial, mask)))});
    if (team <= warpSize)
      return partial;

    const Value warps =
        b.local("warps", partial.dtype(), thread.extent() / warpSize, LocalBuffer::Space::Shared);
    b.write({{warps, thread / warpSize, partial, equal(thread % warpSize, 0)}});
    b.barrier();
    const Expr first = thread / team * (team / warpSize);
    Expr total = warps.at(first);
    for (int64_t warp = 1; warp < team / warpSize; ++warp)
      total = binary(combiner, total, warps.at(first + warp));
    return total;
  }

  const FusedKernel &kernel;
  Vectorizer vectorize;
  /// Its last extent counts vectors.
  Shape row;
  Expr rowCount;
  int64_t team;
  KernelBuilder b;
  Expr thread;
  Expr steps;
  /// The axes and the accumulators so far, and what they stand for.
  Exprs names;
  Exprs meanings;
  Substitution loaded;
};

} // namespace

Variant scheduleRows(const FusedKernel &kernel, std::string name, const Unaligned &unaligned) {
  const int lanes =
      lanesFor(kernel.expressions(), concat(kernel.stores, kernel.sweptStores), unaligned);
  return RowSchedule(kernel, std::move(name), lanesDividing(kernel.reduced.back().extent(), lanes))
      .build();
}

} // namespace modelc::cuda
