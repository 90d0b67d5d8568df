#include "schedule/point.h"

#include "fusion/layout.h"
#include "fusion/loop_analysis.h"
#include "interpreter/interpreter.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// A cheaper term costs less than a branch that is mispredicted.
constexpr int64_t fewestOperationsToSkip = 8;

/// A copy of the constant that `load` reads, with `axes` in this order, if that is no larger.
Expr rearranged(const Expr &load, Exprs axes) {
  axes = axesUsed(load, std::move(axes));
  const Expr size = pointCount(axes);
  if (!size.isConstant() || !provably(size <= load.source().size()) ||
      !isKnownWhenCompiling(load) ||
      !std::ranges::is_permutation(collect({load}, Op::Variable), axes))
    return load;
  const Value copy(load.source().name(), evaluate(Map{axes, load}));
  return copy.at(flatten(axes, extentsOf(axes)));
}

/// Where the data says that a term is needed, as each box of a RoiAlign does of its samples. The
/// others would change nothing, and a whole vector can skip them.
Expr isTermNeeded(const Loops &loops, const Reduction &reduction) {
  if (loops.isSerial || loops.axes.empty() || reduction.size() != 1)
    return true;
  const auto &[variable, initial, next] = reduction[0];
  const bool isAssociative = reduction[0].isAssociative();
  const Expr &choice = isAssociative ? reduction[0].element() : next;
  if (choice.op() != Op::Select || choice.operand(2) != (isAssociative ? initial : variable))
    return true;
  if (countOperations({choice.operand(1)}) < fewestOperationsToSkip)
    return true;
  const Expr &condition = choice.operand(0);
  return condition.readsMemory() && !dependsOnAny(condition, {loops.axes.back(), variable})
             ? condition
             : true;
}

} // namespace

Loops prepareLoops(Loops loops) {
  loops = coalesceAxes(std::move(loops));
  return loops.axes.empty() || reducesAlongRows(loops) ? loops : withContiguousConstants(loops);
}

Loops withContiguousConstants(Loops loops) {
  const Expr &last = loops.axes.back();
  Substitution replacements;
  for (const Expr &load : collect(loops.expressions(), Op::Load))
    if (load.source().constant() && dependsOn(load, last) && strideOf(offsetOf(load), last) != 1)
      replacements[load] = rearranged(load, concat(loops.reduced, loops.axes));
  loops.change([&](const Expr &e) { return substitute(e, replacements); });
  return loops;
}

bool isSmallWindow(const Loops &loops, int64_t mostPoints) {
  const Expr points = pointCount(loops.reduced);
  return points.isConstant() && *points.asInteger() <= mostPoints;
}

void computePoint(KernelBuilder &b, const Vectorizer &vectorize, const Loops &loops,
                  const Indices &point, const Expr &active, LoopKind inner) {
  Bindings outer{loops.axes, point};
  const auto forEachInnerPoint = [&](const std::function<void(const Bindings &)> &body) {
    b.nest(
        "r", extentsOf(loops.reduced),
        [&](const Indices &at) { body(outer.with(loops.reduced, at)); }, inner);
  };
  const auto writeInner = [&](const Bindings &here) {
    b.write(vectorize(here.apply(loops.innerStores, active)));
  };

  for (const Reduction &reduction : loops.reductions) {
    Exprs vectors, nexts;
    for (const Accumulator &accumulator : reduction) {
      const auto &[variable, initial, next] = accumulator;
      const DType type = accumulatorType(accumulator, pointCount(loops.reduced));
      vectors.push_back(b.declare("acc", vectorize(cast(type, outer.apply(initial, active)))));
      const Expr own = extract(vectors.back(), vectorize.lane());
      outer.bind(variable, cast(variable.dtype(), own));
      nexts.push_back(type == variable.dtype() ? next : own + cast(type, accumulator.element()));
    }
    const Expr isNeeded = isTermNeeded(loops, reduction);
    forEachInnerPoint([&](const Bindings &here) {
      Exprs updates;
      for (const Expr &next : nexts)
        updates.push_back(vectorize(here.apply(substitute(next, {isNeeded}, {true}), active)));
      b.when(substitute(here.apply(isNeeded, active), {vectorize.lane()}, {0}),
             [&] { b.assign(vectors, updates); });
      if (loops.isSerial)
        writeInner(here);
    });
  }
  b.write(vectorize(outer.apply(loops.stores, active)));
  if (!loops.innerStores.empty() && (!loops.isSerial || loops.reductions.empty()))
    forEachInnerPoint(writeInner);
}

} // namespace modelc
