// Schedules write the scalar work of one `lane`, an axis of constant extent, and have it turned
// into explicit vectors here. A lane's share of a vector variable is extract(variable, lane).
#pragma once

#include "ir/expr/store.h"

namespace modelc {

enum class VectorStyle : uint8_t {
  /// For CPUs: arithmetic is on vectors too, and accesses may be unaligned or masked.
  Simd,
  /// For GPUs: only aligned, unmasked accesses are vectors; arithmetic is lane by lane.
  AlignedAccesses,
};

class Vectorizer {
public:
  Vectorizer(int lanes, VectorStyle style);

  int lanes() const { return laneCount; }
  /// The lane's number; 0 if there is only one.
  const Expr &lane() const { return laneAxis; }

  /// The vector of `e` at each lane.
  Expr operator()(const Expr &e) const;
  /// The stores of all lanes: one vector store each where possible.
  Stores operator()(const Stores &stores) const;

private:
  int lanesPerAccess(const Expr &offset, const Expr &predicate, DType type) const;
  Expr atLane(const Expr &e, int lane) const;
  Expr laneByLane(const Expr &e) const;
  Expr widenLoads(const Expr &e) const;
  Expr widenArithmetic(const Expr &e) const;

  int laneCount;
  VectorStyle style;
  Expr laneAxis;
};

/// Combines a vector's lanes pairwise with an associative operation.
Expr combineLanes(Op combiner, const Expr &vector);

} // namespace modelc
