#include "fusion/loop_analysis.h"

#include "fusion/layout.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// A shorter row leaves most lanes idle.
constexpr int64_t shortestVectorizedRow = 8;
/// Adding equal terms, the worst case, loses about 6e-5 by here.
constexpr int64_t longestSingleSum = 4096;

/// The Index expressions that are not themselves part of a sum or product.
Exprs wholeIndices(const Exprs &roots) {
  Exprs indices;
  const auto take = [&](const Exprs &candidates) {
    std::ranges::copy_if(candidates, std::back_inserter(indices),
                         [](const Expr &e) { return e.dtype() == DType::Index; });
  };
  take(roots);
  visit(roots, [&](const Expr &e) {
    if (e.dtype() != DType::Index || (e.op() != Op::Add && e.op() != Op::Mul))
      take(e.operands());
  });
  return indices;
}

bool canMerge(const Loops &loops, const Expr &outer, const Expr &inner) {
  return std::ranges::all_of(wholeIndices(loops.expressions()), [&](const Expr &index) {
    const std::optional<Expr> outerStride = strideOf(index, outer);
    const std::optional<Expr> innerStride = strideOf(index, inner);
    return outerStride && innerStride && *outerStride == *innerStride * inner.extent();
  });
}

void coalesce(Loops &loops, Exprs &axes) {
  const Indices indices = indicesAlong(axes);
  loops.change([&](const Expr &e) { return substitute(e, axes, indices); });
  std::erase_if(axes, [](const Expr &a) { return a.extent().is(1); });

  for (size_t i = axes.size(); i-- > 1;) {
    const Expr outer = axes[i - 1];
    const Expr inner = axes[i];
    if (!canMerge(loops, outer, inner))
      continue;
    const Expr merged = axis(outer.name(), outer.extent() * inner.extent());
    loops.change([&](const Expr &e) { return substitute(e, {outer, inner}, {0, merged}); });
    axes[i - 1] = merged;
    axes.erase(axes.begin() + i);
  }
}

bool hasUnitStride(const Exprs &loads, const Expr &axis) {
  return std::ranges::any_of(loads, [&](const Expr &load) {
    return !isRearrangeable(load) && strideOf(offsetOf(load), axis) == 1;
  });
}

} // namespace

Loops coalesceAxes(Loops loops) {
  coalesce(loops, loops.axes);
  coalesce(loops, loops.reduced);
  return loops;
}

bool isAssociative(const Loops &loops) {
  return !loops.isSerial && std::ranges::all_of(loops.reductions, [](const Reduction &reduction) {
    // One that reads the running value of another needs the terms in order.
    return std::ranges::all_of(reduction, [&](const Accumulator &accumulator) {
      return accumulator.isAssociative() &&
             std::ranges::none_of(reduction, [&](const Accumulator &other) {
               return dependsOn(accumulator.element(), other.variable);
             });
    });
  });
}

bool reducesAlongRows(const Loops &loops) {
  return isAssociative(loops) && isContiguousAlongRows(loops);
}

bool isContiguousAlongRows(const Loops &loops) {
  if (loops.reduced.empty() || provably(loops.reduced.back().extent() < shortestVectorizedRow))
    return false;
  Exprs elements;
  for (const Reduction &reduction : loops.reductions)
    for (const Accumulator &accumulator : reduction)
      elements.push_back(accumulator.next);
  Exprs loads = collect(elements, Op::Load);
  std::erase_if(loads, [&](const Expr &load) { return !dependsOnAny(load, loops.reduced); });
  return loops.axes.empty() ||
         (hasUnitStride(loads, loops.reduced.back()) && !hasUnitStride(loads, loops.axes.back()));
}

DType accumulatorType(const Accumulator &accumulator, const Expr &terms) {
  const DType type = accumulator.variable.dtype();
  const bool isSum = accumulator.isAssociative() && accumulator.combiner() == Op::Add;
  return type == DType::Float32 && isSum && !provably(terms <= longestSingleSum) ? DType::Float64
                                                                                 : type;
}

} // namespace modelc
