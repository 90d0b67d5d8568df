#include "cpu/gemm/microkernel.h"

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <cmath>

namespace modelc::cpu {
namespace {

/// Enough to hide the loop's own instructions.
constexpr int64_t unrolledFloatGroups = 4;

} // namespace

Microkernel::Microkernel(KernelBuilder &b, const PlainGemm &problem, Panels panels, Tile tile,
                         const Machine &machine)
    : Tiles(b, problem.gemm, tile), instruction(problem.instruction), panels(std::move(panels)),
      caches(machine.caches),
      // LLVM would regroup unrolled integer sums, and run out of registers.
      unrolledGroups(gemm.isInteger() ? 1 : unrolledFloatGroups) {
  for (const Expr &axis : gemm.reduced) {
    if (axis.extent().is(1))
      continue;
    const Expr stride = strideOf(offsetOf(gemm.lhs), axis).value();
    if (!kStrides.empty() && kStrides.back() == stride * axis.extent()) {
      kExtents.back() = kExtents.back() * axis.extent();
      kStrides.back() = stride;
    } else {
      kExtents.push_back(axis.extent());
      kStrides.push_back(stride);
    }
  }
  if (kExtents.empty()) {
    kExtents = {1};
    kStrides = {0};
  }
}

Shape Microkernel::groupExtents() const {
  Shape extents = kExtents;
  extents.back() = extents.back() / instruction.groupSize;
  return extents;
}

Expr Microkernel::panelSize() const {
  return product(groupExtents()) * instruction.groupSize * tile.width();
}

Expr Microkernel::cyclesToAccumulate() const {
  return product(groupExtents()) * std::lround(tile.cyclesPerK());
}

Exprs Microkernel::accumulate(const Place &place, const std::vector<Indices> &rows) {
  const Expr lhsStart = substitute(offsetOf(gemm.lhs), gemm.reduced, Exprs(gemm.reduced.size(), 0));
  Exprs rowStarts, sums;
  for (const Indices &row : rows) {
    rowStarts.push_back(b.let("lhs", valueAt(lhsStart, concat(gemm.batches, gemm.rows), row)));
    for (int v = 0; v < tile.vectors; ++v)
      sums.push_back(b.declare("sum", splat(cast(instruction.sum, 0), tile.lanes)));
  }
  const Expr panel = flatten(place.batch, extentsOf(gemm.batches)) * panelCount() + place.panel;
  const Expr panelStart = panels.holdsOnlyCurrent ? 0 : b.let("panel", panel) * panelSize();
  const Shape extents = groupExtents();

  const auto addGroup = [&](Indices at) {
    const Expr rhsOffset = panelStart + flatten(at, extents) * instruction.groupSize * tile.width();
    at.back() = at.back() * instruction.groupSize;
    Expr lhsOffset = 0;
    for (size_t i = 0; i < at.size(); ++i)
      lhsOffset = lhsOffset + at[i] * kStrides[i];
    Exprs updated = sums;
    for (int v = 0; v < tile.vectors; ++v) {
      const Expr right = rhsVector(place, v, at, rhsOffset);
      for (size_t r = 0; r < rows.size(); ++r) {
        Expr &sum = updated[(r * tile.vectors) + v];
        sum = multiplyAdd(sum, rowStarts[r] + lhsOffset, right);
      }
    }
    b.assign(sums, std::move(updated));
  };
  b.nest("tap", {extents.begin(), extents.end() - 1}, [&](const Indices &outer) {
    const Expr rounds = extents.back() / unrolledGroups;
    b.loop("round", rounds, [&](const Expr &round) {
      prefetchNextPanel(place, panelStart,
                        flatten(concat(outer, {round * unrolledGroups}), extents));
      for (int u = 0; u < unrolledGroups; ++u)
        addGroup(concat(outer, {round * unrolledGroups + u}));
    });
    b.loop("k", extents.back() % unrolledGroups,
           [&](const Expr &k) { addGroup(concat(outer, {rounds * unrolledGroups + k})); });
  });
  return sums;
}

/// One group of each of a vector's columns, widened from what the panels hold.
Expr Microkernel::rhsVector(const Place &place, int vector, const Indices &k,
                            const Expr &offset) const {
  const int groupSize = instruction.groupSize;
  const Vectorizer vectorize(tile.lanes * groupSize, VectorStyle::Simd);
  const Expr within = vector * vectorize.lanes() + vectorize.lane();
  const Expr column = place.panel * tile.width() + within / groupSize;
  const Expr position = flatten(k, kExtents) + within % groupSize;
  const Expr stored = variable("stored", panels.part.dtype());
  const Expr widened =
      valueAt(substitute(gemm.rhs, {panels.part}, {stored}),
              concat(gemm.batches, gemm.reduced, {gemm.column}),
              concat(place.batch, unflatten(position, extentsOf(gemm.reduced)), {column}),
              column < gemm.columnCount());
  const Expr loaded = cast(stored.dtype(), panels.value.at(offset + within));
  return vectorize(cast(instruction.rhs, substitute(widened, {stored}, {loaded})));
}

Expr Microkernel::multiplyAdd(const Expr &sum, const Expr &lhsOffset, const Expr &right) const {
  const Expr left = gemm.lhs.source().at(lhsOffset, instruction.groupSize);
  return instruction.groupSize > 1 ? dot(sum, left, right) : sum + left * right;
}

/// A tile fetches its share of the next panel, a little in each round. A tile of one row passes
/// over the panels just once, and fetches what it is about to read.
void Microkernel::prefetchNextPanel(const Place &place, const Expr &panelStart,
                                    const Expr &groupsDone) {
  if (!place.prefetchPart.defined() || panels.holdsOnlyCurrent || isSubByte(panels.value.dtype()))
    return;
  const int64_t elementBytes = byteSize(panels.value.dtype());
  if (tile.rows == 1) {
    const int64_t groupLength = instruction.groupSize * tile.width();
    const Expr ahead = groupsDone * groupLength + caches.prefetching.aheadBytes / elementBytes;
    prefetchStretch(b, panels.value, panelStart + ahead, unrolledGroups * groupLength,
                    caches.prefetching);
    return;
  }
  if (place.prefetchParts.is(1))
    return;
  const int64_t lineLength = caches.lineBytes / elementBytes;
  const Expr share = ceilDiv(tile.width() * instruction.groupSize, place.prefetchParts);
  const int64_t lines = ceilDiv(share * unrolledGroups, lineLength).asInteger().value_or(1);
  const Expr perGroup = b.let("perGroup", min(share, lines * lineLength / unrolledGroups));
  for (int64_t line = 0; line < lines; ++line)
    b.prefetch(panels.value,
               panelStart + panelSize() + line * lineLength +
                   (place.prefetchPart * product(groupExtents()) + groupsDone) * perGroup);
}

} // namespace modelc::cpu
