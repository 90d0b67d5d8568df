#include "cpu/loops/loops_common.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "support/arithmetic.h"

#include <algorithm>

namespace modelc::cpu {
namespace {

/// Of a polynomial such as exp.
constexpr int64_t instructionsPerFunction = 20;
constexpr int64_t instructionsPerCycle = 2;
/// The second-level cache delivers no more floats than this, however wide the vectors are.
constexpr int lanesPerCycle = 8;

} // namespace

void forEachInParallel(KernelBuilder &b, const Shape &extents, const Expr &cyclesPerPoint,
                       const std::function<void(const Indices &)> &body) {
  const Expr count = product(extents);
  Expr grain = max(cyclesPerTask / max(cyclesPerPoint, 1), 1);
  // Less than two tasks' worth, such as a small LSTM's step, only loses by moving between caches.
  if (count.isConstant() && provably(count <= 2 * grain) &&
      provably(count * cyclesPerPoint < 2 * cyclesPerTask))
    grain = max(count, 1);
  const Expr first = b.tasks(ceilDiv(count, grain)) * grain;
  b.loop("item", grain.is(1) ? grain : min(grain, count - first), [&](const Expr &item) {
    Indices point = unflatten(b.let("position", first + item), extents);
    for (Expr &index : point)
      index = b.let("i", index);
    body(point);
  });
}

void forEachVector(KernelBuilder &b, const Vectorizer &vectorize, const Expr &extent,
                   const std::function<void(const Expr &, const Expr &)> &body) {
  const int lanes = vectorize.lanes();
  const Expr whole = extent / lanes;
  b.loop("vector", whole, [&](const Expr &v) { body(v * lanes + vectorize.lane(), true); });
  const Expr rest = extent % lanes;
  b.when(rest > 0, [&] { body(whole * lanes + vectorize.lane(), vectorize.lane() < rest); });
}

Exprs borderTests(const Loops &loops, const Exprs &varying) {
  Exprs predicates;
  for (const Expr &load : collect(loops.expressions(), Op::Load))
    predicates.push_back(predicateOf(load));
  Exprs tests = concat(collect(predicates, Op::Less), collect(predicates, Op::LessEqual));
  std::erase_if(tests, [&](const Expr &test) {
    return test.readsMemory() || test.checksIndices() || test.operand(0).dtype() != DType::Index ||
           dependsOnAny(test, varying);
  });
  return tests;
}

Expr allOf(const Exprs &tests) { return std::ranges::fold_left(tests, Expr(true), std::bit_and()); }

Expr assuming(const Exprs &tests, const Expr &e) {
  return substitute(e, tests, Exprs(tests.size(), true));
}

int64_t estimateCycles(const Exprs &expressions) {
  int64_t instructions = instructionsPerCycle;
  visit(expressions, [&](const Expr &e) {
    if (e.dtype() != DType::Index && !e.operands().empty())
      instructions += e.op() >= Op::Sqrt && isMathFunction(e.op()) ? instructionsPerFunction : 1;
  });
  return instructions / instructionsPerCycle;
}

int64_t cyclesPerVector(const Loops &loops, int lanes) {
  return estimateCycles(loops.expressions()) * divideCeil(lanes, lanesPerCycle);
}

} // namespace modelc::cpu
