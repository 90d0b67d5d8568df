#include "cpu/loops/rows.h"

#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "fusion/loop_analysis.h"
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

/// Whether an element is costly, and is needed again after reduction number `current`.
bool isWorthKeeping(const Expr &element, Loops loops, size_t current) {
  // Scratch is sized when a run starts.
  const Expr length = pointCount(loops.reduced);
  if (estimateCycles({element}) < cyclesWorthKeeping || length.isMeasured() ||
      provably(length > longestKeptRow))
    return false;
  loops.reductions.erase(loops.reductions.begin(), loops.reductions.begin() + current + 1);
  loops.stores.clear();
  return std::ranges::contains(collect(loops.expressions(), element.op()), element);
}

} // namespace

int lanesForRows(const Loops &loops, VectorUnit unit) {
  const Expr length = loops.reduced.back().extent();
  const auto fills = [&](int vectors) {
    return provablyDivisible(length, vectors * unit.floatLanes()) ||
           provably(length >= 4 * vectors * unit.floatLanes());
  };
  if (fills(vectorsInLockstep))
    return unit.floatLanes() * vectorsInLockstep;
  return unit.floatLanes() * (fills(2) || !length.isConstant() ? 2 : 1);
}

void emitRow(KernelBuilder &b, Loops loops, const Indices &point, int lanes) {
  const Shape row = extentsOf(loops.reduced);
  const Vectorizer vectorize(lanes, VectorStyle::Simd);

  Bindings bindings{loops.axes, point};
  const auto alongRow = [&](const auto &body) {
    Shape lines(row.begin(), row.end() - 1);
    if (!lines.empty())
      lines[0] = lines[0] * min(row.back(), 1);
    b.nest("r", lines, [&](const Indices &outer) {
      forEachVector(b, vectorize, row.back(), [&](const Expr &position, const Expr &active) {
        body(bindings.with(loops.reduced, concat(outer, {position})), active);
      });
    });
  };

  for (size_t r = 0; r < loops.reductions.size(); ++r) {
    for (const Accumulator &accumulator : Reduction(loops.reductions[r])) {
      const Expr &element = accumulator.element();
      const Expr place = flatten(loops.reduced, row);
      const Value kept =
          isWorthKeeping(element, loops, r)
              ? b.local("row", element.dtype(), product(row), LocalBuffer::Space::Scratch)
              : Value();
      const DType type = accumulatorType(accumulator, product(row) / lanes);
      const Expr partial = b.declare("partial", splat(cast(type, accumulator.initial), lanes));
      alongRow([&](const Bindings &here, const Expr &active) {
        const Expr vector = b.let("element", vectorize(here.apply(element, active)));
        const Expr each = extract(vector, vectorize.lane());
        if (kept.defined())
          b.write(vectorize(Stores{{kept, here.apply(place), each, active}}));
        const Expr term = vectorize(select(active, each, accumulator.initial));
        b.assign({partial}, {binary(accumulator.combiner(), partial, cast(type, term))});
      });
      bindings.bind(
          accumulator.variable,
          b.let("total", cast(element.dtype(), combineLanes(accumulator.combiner(), partial))));
      if (kept.defined())
        loops.change([&](const Expr &e) { return substitute(e, {element}, {kept.at(place)}); });
    }
  }
  b.write(bindings.apply(loops.stores));
  if (!loops.innerStores.empty())
    alongRow([&](const Bindings &here, const Expr &active) {
      b.write(vectorize(here.apply(loops.innerStores, active)));
    });
}

Launch buildRows(const Loops &loops, int lanes, VectorUnit unit) {
  const Expr cycles =
      ceilDiv(pointCount(loops.reduced), unit.floatLanes()) * estimateCycles(loops.expressions());
  KernelBuilder b("rows");
  forEachInParallel(b, extentsOf(loops.axes), cycles,
                    [&](const Indices &point) { emitRow(b, loops, point, lanes); });
  return b.finish(expandMath);
}

} // namespace modelc::cpu
