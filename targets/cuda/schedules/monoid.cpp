#include "cuda/schedules/monoid.h"

#include "cuda/schedules/access.h"
#include "fusion/loop_analysis.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

/// A million terms then lose no more than two sums of a thousand do.
constexpr int64_t termsPerBlock = 1024;
/// A round has up to eight terms.
constexpr int64_t roundsPerBlock = termsPerBlock / 8;

} // namespace

std::optional<Monoid> Monoid::of(const Reduction &reduction, const Exprs &reduced) {
  Monoid monoid;
  for (const Accumulator &accumulator : reduction) {
    monoid.variables.push_back(accumulator.variable);
    monoid.identity.push_back(accumulator.initial);
    if (accumulator.isAssociative()) {
      monoid.terms.push_back(accumulator.element());
      monoid.combiners.push_back(accumulator.combiner());
    }
  }
  if (isAssociative(Loops{.reductions = {reduction}}))
    return monoid;

  if (reduction.size() != 2 || !reduction[0].isAssociative())
    return std::nullopt;
  const Accumulator &extreme = reduction[0], &place = reduction[1];
  const Expr here = cast(DType::Int64, offsetAlong(reduced));
  if ((extreme.combiner() != Op::Max && extreme.combiner() != Op::Min) || !place.initial.is(0) ||
      place.next.op() != Op::Select || place.next.operand(1) != here ||
      place.next.operand(2) != place.variable || dependsOnAny(extreme.element(), monoid.variables))
    return std::nullopt;
  monoid.terms.push_back(here);
  monoid.challenger = variable("challenger", extreme.variable.dtype());
  monoid.wins = substitute(place.next.operand(0), {extreme.element()}, {monoid.challenger});
  const bool onlyCompares = !monoid.wins.readsMemory() &&
                            std::ranges::is_permutation(collect({monoid.wins}, Op::Variable),
                                                        Exprs{monoid.challenger, extreme.variable});
  return onlyCompares ? std::optional(monoid) : std::nullopt;
}

Exprs Monoid::merge(const Exprs &a, const Exprs &b) const {
  Exprs merged;
  for (size_t i = 0; i < combiners.size(); ++i)
    merged.push_back(binary(combiners[i], a[i], b[i]));
  if (!wins.defined())
    return merged;
  const auto displaces = [&](const Exprs &later, const Exprs &earlier) {
    return substitute(wins, {variables[0], challenger}, {earlier[0], later[0]});
  };
  return concat(merged,
                {select(select(a[1] <= b[1], displaces(b, a), !displaces(a, b)), b[1], a[1])});
}

bool isMergeable(const Loops &loops) {
  return !loops.isSerial && !loops.reduced.empty() &&
         std::ranges::all_of(loops.reductions, [&](const Reduction &reduction) {
           return Monoid::of(reduction, loops.reduced).has_value();
         });
}

Exprs atLane(Exprs vectors, int lane) {
  for (Expr &vector : vectors)
    vector = extract(vector, lane);
  return vectors;
}

void combineAcrossLanes(KernelBuilder &b, Op combiner, const Expr &variable, int64_t lanes) {
  for (int mask = 1; mask < lanes; mask *= 2)
    b.assign({variable}, {binary(combiner, variable, b.let("other", shuffleXor(variable, mask)))});
}

Partial::Partial(KernelBuilder &b, const Monoid &monoid) : b(b), monoid(monoid) {
  for (const Expr &initial : monoid.identity)
    state.push_back(b.declare("partial", initial));
}

void Partial::add(const Exprs &vectors, const Expr &active) const {
  Exprs merged = state;
  for (int lane = 0; lane < vectors.front().lanes(); ++lane)
    merged = monoid.merge(merged, atLane(vectors, lane));
  for (size_t i = 0; i < merged.size(); ++i)
    merged[i] = select(active, merged[i], state[i]);
  b.assign(state, merged);
}

void Partial::addTeam(const Expr &thread, int64_t size, int64_t stride) const {
  const int64_t span = size * stride;
  for (int mask = std::min<int64_t>(span, warpSize) / 2; mask >= stride; mask /= 2) {
    Exprs other;
    for (const Expr &own : state)
      other.push_back(b.let("other", shuffleXor(own, mask)));
    add(other);
  }
  if (span <= warpSize)
    return;

  const Expr lane = thread % warpSize;
  Values ofWarps;
  for (const Expr &own : state) {
    ofWarps.push_back(b.local("warps", own.dtype(), thread.extent() / warpSize * stride,
                              LocalBuffer::Space::Shared));
    b.write({{ofWarps.back(), thread / warpSize * stride + lane, own, lane < stride}});
  }
  b.barrier();
  b.assign(state, monoid.identity);
  b.loop(
      "warp", span / warpSize,
      [&](const Expr &warp) {
        Exprs other;
        for (const Value &values : ofWarps)
          other.push_back(
              values.at((thread / span * (span / warpSize) + warp) * stride + thread % stride));
        add(other);
      },
      LoopKind::Unrolled);
}

Partials reduceInRounds(KernelBuilder &b, const Monoid &monoid, int count, const Expr &rounds,
                        const std::function<void(const Partials &, const Expr &)> &body) {
  const auto start = [&] {
    Partials partials;
    for (int i = 0; i < count; ++i)
      partials.emplace_back(b, monoid);
    return partials;
  };
  Partials totals = start();
  if (provably(rounds <= roundsPerBlock)) {
    b.loop("round", rounds, [&](const Expr &round) { body(totals, round); });
    return totals;
  }
  b.loop("block", ceilDiv(rounds, roundsPerBlock), [&](const Expr &block) {
    const Partials partials = start();
    const Expr first = block * roundsPerBlock;
    b.loop("round", b.let("rounds", clamp(rounds - first, 0, roundsPerBlock)),
           [&](const Expr &round) { body(partials, first + round); });
    for (int i = 0; i < count; ++i)
      totals[i].add(partials[i].state);
  });
  return totals;
}

Loops withBlockedSums(Loops loops) {
  const Expr endsBlock = equal(offsetAlong(loops.reduced) % termsPerBlock, termsPerBlock - 1);
  for (Reduction &reduction : loops.reductions) {
    for (size_t i = 0, given = reduction.size(); i < given; ++i) {
      const Expr recent = reduction[i].variable;
      if (accumulatorType(reduction[i], pointCount(loops.reduced)) == recent.dtype())
        continue;
      const Accumulator sum = reduction[i];
      const Expr older = variable(recent.name() + "_older", recent.dtype());
      loops.change([&](const Expr &e) { return substitute(e, {recent}, {older + recent}); });
      reduction[i].next = select(endsBlock, sum.initial, sum.next);
      reduction.push_back({older, sum.initial, select(endsBlock, older + sum.next, older)});
    }
  }
  return loops;
}

} // namespace modelc::cuda
