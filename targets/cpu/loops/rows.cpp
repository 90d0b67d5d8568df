#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "cpu/schedules.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc::cpu {
namespace {

/// Beyond this a row's copy would fall out of the cache, and recomputing it is no worse.
constexpr int64_t longestKeptRow = 1 << 16;
/// Reading a value back costs less than computing one that takes this many cycles.
constexpr int64_t cyclesWorthKeeping = 6;

/// Whether an element is costly, and is needed again after sweep number `current`.
bool isWorthKeeping(const Expr &element, FusedKernel kernel, size_t current) {
  // Scratch is sized when a run starts.
  const Expr length = product(extentsOf(kernel.reduced));
  if (estimateCycles({element}) < cyclesWorthKeeping || length.isMeasured() ||
      provably(length > longestKeptRow))
    return false;
  kernel.sweeps.erase(kernel.sweeps.begin(), kernel.sweeps.begin() + current + 1);
  kernel.stores.clear();
  return std::ranges::contains(collect(kernel.expressions(), element.op()), element);
}

} // namespace

void emitRow(KernelBuilder &b, FusedKernel kernel, const Indices &point, VectorUnit unit) {
  const Shape row = extentsOf(kernel.reduced);
  // Several vectors at a time hide the latency of the accumulation, but leave a longer rest.
  const auto fills = [&](int vectors) {
    return provablyDivisible(row.back(), vectors * unit.floatLanes()) ||
           provably(row.back() >= 4 * vectors * unit.floatLanes());
  };
  const int lanes = unit.floatLanes() * (fills(vectorsInLockstep)               ? vectorsInLockstep
                                         : fills(2) || !row.back().isConstant() ? 2
                                                                                : 1);
  const Vectorizer vectorize(lanes, VectorStyle::Simd);

  Exprs names = kernel.axes;
  Exprs meanings = point;
  const auto alongRow = [&](const auto &body) {
    Shape lines(row.begin(), row.end() - 1);
    if (!lines.empty())
      lines[0] = lines[0] * min(row.back(), 1);
    b.nest("r", lines, [&](const Indices &outer) {
      forEachVector(b, vectorize, row.back(), [&](const Expr &position, const Expr &active) {
        body(concat(names, kernel.reduced), concat(meanings, outer, {position}), active);
      });
    });
  };

  for (size_t s = 0; s < kernel.sweeps.size(); ++s) {
    for (const Accumulator &accumulator : Sweep(kernel.sweeps[s])) {
      const Expr &element = accumulator.element();
      const Expr place = flatten(kernel.reduced, row);
      const Value kept =
          isWorthKeeping(element, kernel, s)
              ? b.local("row", element.dtype(), product(row), LocalBuffer::Space::Scratch)
              : Value();
      const DType type = accumulatorType(accumulator, product(row) / lanes);
      const Expr partial = b.declare("partial", splat(cast(type, accumulator.initial), lanes));
      alongRow([&](const Exprs &from, const Exprs &to, const Expr &active) {
        const Expr vector = b.let("element", vectorize(valueAt(element, from, to, active)));
        const Expr each = extract(vector, vectorize.lane());
        if (kept.defined())
          b.write(vectorize(Stores{{kept, valueAt(place, from, to), each, active}}));
        const Expr term = vectorize(select(active, each, accumulator.initial));
        b.assign({partial}, {binary(accumulator.combiner(), partial, cast(type, term))});
      });
      names.push_back(accumulator.variable);
      meanings.push_back(
          b.let("total", cast(element.dtype(), combineLanes(accumulator.combiner(), partial))));
      if (kept.defined())
        kernel.change([&](const Expr &e) { return substitute(e, {element}, {kept.at(place)}); });
    }
  }
  b.write(storesAt(kernel.stores, names, meanings));
  if (!kernel.sweptStores.empty())
    alongRow([&](const Exprs &from, const Exprs &to, const Expr &active) {
      b.write(vectorize(storesAt(kernel.sweptStores, from, to, active)));
    });
}

Variant scheduleRows(const FusedKernel &kernel, VectorUnit unit) {
  const Expr cycles = ceilDiv(product(extentsOf(kernel.reduced)), unit.floatLanes()) *
                      estimateCycles(kernel.expressions());
  KernelBuilder b("rows");
  forEachInParallel(b, extentsOf(kernel.axes), cycles,
                    [&](const Indices &point) { emitRow(b, kernel, point, unit); });
  return b.finish(expandMath);
}

} // namespace modelc::cpu
