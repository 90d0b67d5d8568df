// How threads and blocks that have each reduced some of the terms put their results together.
#pragma once

#include "fusion/fused_kernel.h"
#include "kernel/kernel_builder.h"

namespace modelc::cuda {

/// A reduction whose terms may be taken in any groups and any order. A state, like a term, has a
/// value for each accumulator.
class Monoid {
public:
  /// Takes associative accumulators, and the pair that finds an extreme and its place (ArgMax).
  static std::optional<Monoid> of(const Reduction &reduction, const Exprs &reduced);

  Exprs merge(const Exprs &a, const Exprs &b) const;

  Exprs variables;
  Exprs identity;
  /// At each point of the reduced axes.
  Exprs terms;

private:
  Monoid() = default;

  std::vector<Op> combiners;
  /// Of such a pair: whether `challenger`, which comes later, takes the place of the extreme.
  Expr wins;
  Expr challenger;
};

/// Whether each of its reductions is one.
bool isMergeable(const Loops &loops);

/// One lane of each vector.
Exprs atLane(Exprs vectors, int lane);

/// Has each group of `lanes` neighbours in a warp combine their `variable`, so that all get the
/// result.
void combineAcrossLanes(KernelBuilder &b, Op combiner, const Expr &variable, int64_t lanes);

/// A state in variables of one thread.
class Partial {
public:
  /// Starts as the identity.
  Partial(KernelBuilder &b, const Monoid &monoid);

  /// Adds a state or a term, or each lane of vectors of them.
  void add(const Exprs &vectors, const Expr &active = true) const;
  /// Adds the other threads of a team: `size` of them, `stride` apart, both powers of two. All of
  /// them get the result. All threads of the block must call it; it has a barrier if a team spans
  /// warps.
  void addTeam(const Expr &thread, int64_t size, int64_t stride = 1) const;

  Exprs state;

private:
  KernelBuilder &b;
  const Monoid &monoid;
};

using Partials = std::vector<Partial>;

/// A loop in which `body(partials, round)` adds to `count` partials. A long one is taken in blocks
/// that each start anew, so that the error of a float32 sum does not grow with its length.
Partials reduceInRounds(KernelBuilder &b, const Monoid &monoid, int count, const Expr &rounds,
                        const std::function<void(const Partials &, const Expr &)> &body);

/// The same for a thread that walks the reduced axes by itself: each float32 sum that may be long
/// becomes that of its latest block, and that of the blocks before.
Loops withBlockedSums(Loops loops);

} // namespace modelc::cuda
