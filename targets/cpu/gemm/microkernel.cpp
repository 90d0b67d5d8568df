#include "cpu/gemm/microkernel.h"

#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <cmath>

namespace modelc::cpu {
namespace {

/// Enough to hide the loop's own instructions.
constexpr int64_t unrolledFloats = 4;
constexpr int64_t unrolledDots = 2;

/// A loop of hardly two rounds is unrolled whole, as for the 3×3 pixels of an image's colours.
int64_t groupsToUnroll(const Expr &groups, int groupSize, VectorUnit unit) {
  if (unit.isScalar() || unit.isVirtual)
    return 1;
  const int64_t usual = groupSize == 1 ? unrolledFloats : unrolledDots;
  const int64_t all = groups.asInteger().value_or(0);
  return all > 0 && all <= (2 * usual) + 1 ? all : usual;
}

} // namespace

Microkernel::Microkernel(KernelBuilder &b, const PlainGemm &problem, Panels panels, Tile tile,
                         const Machine &machine)
    : Tiles(b, problem.gemm, tile), streamed(panels), problem(problem), panels(std::move(panels)),
      caches(machine.caches), kLoops(problem.kLoops()),
      unrolledGroups(groupsToUnroll(kLoops.extents.back(), problem.groupSize, machine.vectors)) {}

Expr Microkernel::cyclesToAccumulate() const {
  return product(kLoops.extents) * problem.piecesPerVector() * std::lround(tile.cyclesPerK());
}

Exprs Microkernel::accumulate(const Place &place, const std::vector<Indices> &rows) {
  const Exprs rowStarts = startsOf(rows);
  const std::vector<Piece> pieces = piecesAt(place);
  const size_t height = problem.instruction.rows;
  Exprs sums;
  for (size_t r = 0; r < rows.size(); r += height)
    for (size_t p = 0; p < pieces.size(); ++p)
      sums.push_back(b.declare("sum", splat(cast(problem.instruction.sum, 0), tile.lanes)));

  const Shape &extents = kLoops.extents;
  const auto addGroup = [&](const Indices &at) {
    Exprs rights, updated;
    for (const Piece &piece : pieces)
      rights.push_back(rhsVector(place, piece, flatten(at, extents)));
    for (size_t r = 0; r < rows.size(); r += height) {
      const Expr left = lhsGroup(std::span(rowStarts).subspan(r), kLoops.lhsOffset(at));
      for (const Expr &right : rights) {
        const Expr &sum = sums[updated.size()];
        updated.push_back(problem.groupSize > 1 ? dot(sum, left, right) : sum + left * right);
      }
    }
    b.assign(sums, std::move(updated));
  };
  b.nest("tap", {extents.begin(), extents.end() - 1}, [&](const Indices &outer) {
    const Expr rounds = extents.back() / unrolledGroups;
    b.loop("round", rounds, [&](const Expr &round) {
      prefetch(place, pieces, flatten(concat(outer, {round * unrolledGroups}), extents));
      for (int u = 0; u < unrolledGroups; ++u)
        addGroup(concat(outer, {round * unrolledGroups + u}));
    });
    b.loop("k", extents.back() % unrolledGroups,
           [&](const Expr &k) { addGroup(concat(outer, {rounds * unrolledGroups + k})); });
  });
  return problem.piecesPerVector() == 1 ? sums : joinPieces(sums, rows.size());
}

std::vector<Microkernel::Piece> Microkernel::piecesAt(const Place &place) const {
  // A tile that is wider than a panel may reach past the last one.
  const Expr end = roundUp(gemm.columnCount(), panels.width);
  const bool mayOverhang =
      panels.width % tile.width() != 0 && !provablyDivisible(end, tile.width());
  std::vector<Piece> pieces;
  for (int within = 0; within < tile.width(); within += columnsPerPiece()) {
    const Expr column = place.panel * tile.width() + within;
    pieces.push_back(
        {column, problem.offsetIn(panels, place.batch, 0,
                                  mayOverhang ? min(column, end - columnsPerPiece()) : column)});
  }
  return pieces;
}

/// One group of each of a piece's columns, widened from what the panels hold.
Expr Microkernel::rhsVector(const Place &place, const Piece &piece, const Expr &group) const {
  const int groupSize = problem.groupSize;
  const Vectorizer vectorize(columnsPerPiece() * groupSize, VectorStyle::Simd);
  const Expr column = piece.firstColumn + vectorize.lane() / groupSize;
  const Expr k = group * groupSize + vectorize.lane() % groupSize;
  const Expr stored = variable("stored", panels.part.dtype());
  const Expr widened = valueAt(substitute(gemm.rhs, {panels.part}, {stored}),
                               concat(gemm.batches, gemm.reduced, {gemm.column}),
                               concat(place.batch, unflatten(k, extentsOf(gemm.reduced)), {column}),
                               column < gemm.columnCount());
  const Expr offset = piece.start + group * groupSize * panels.width + vectorize.lane();
  const Expr loaded = cast(stored.dtype(), panels.value.at(offset));
  return vectorize(narrowedTo(problem.instruction.rhs, substitute(widened, {stored}, {loaded})));
}

/// Of the first row or, for an instruction that takes a matrix, of the first two.
Expr Microkernel::lhsGroup(std::span<const Expr> rowStarts, const Expr &offset) const {
  const auto ofRow = [&](size_t r) {
    return gemm.lhs.source().at(rowStarts[std::min(r, rowStarts.size() - 1)] + offset,
                                problem.groupSize);
  };
  if (problem.instruction.rows == 1)
    return ofRow(0);
  Exprs elements;
  for (int i = 0; i < problem.instruction.rows * problem.groupSize; ++i)
    elements.push_back(extract(ofRow(i / problem.groupSize), i % problem.groupSize));
  return pack(elements);
}

/// A piece's register holds a matrix of rows by columns, or else several partial sums for each
/// column.
Exprs Microkernel::joinPieces(const Exprs &sums, size_t rows) {
  const int height = problem.instruction.rows, pieces = problem.piecesPerVector();
  const int width = columnsPerPiece(), parts = pieces / height;
  Exprs vectors;
  for (size_t r = 0; r < rows; ++r) {
    for (int v = 0; v < tile.vectors; ++v) {
      const auto own = sums.begin() + (((r / height * tile.vectors) + v) * pieces);
      Expr total;
      for (int part = 0; part < parts; ++part) {
        Exprs lanes;
        for (int c = 0; c < tile.lanes; ++c)
          lanes.push_back(
              extract(own[c / width], (((r % height * width) + (c % width)) * parts) + part));
        total = part == 0 ? pack(lanes) : total + pack(lanes);
      }
      vectors.push_back(b.let("total", total));
    }
  }
  return vectors;
}

/// A tile of one row passes over the panels just once, and fetches what it is about to read.
void Microkernel::prefetch(const Place &place, const std::vector<Piece> &pieces,
                           const Expr &groupsDone) {
  if (!place.prefetchPart.defined() || !streamed.value.defined() ||
      isSubByte(streamed.value.dtype()))
    return;
  if (tile.rows > 1) {
    const Expr next = problem.offsetIn(streamed, place.batch, 0, 0) +
                      (place.panel + 1) * tile.width() * gemm.depth();
    const Steps steps{product(kLoops.extents), problem.groupSize * tile.width(), unrolledGroups};
    return prefetchNextPanel(place, streamed.value, next, steps, groupsDone, caches);
  }
  const int64_t groupLength = problem.groupSize * streamed.width;
  const Expr ahead =
      groupsDone * groupLength + caches.prefetching.aheadBytes / byteSize(streamed.value.dtype());
  for (size_t p = 0; p < pieces.size(); p += streamed.width / columnsPerPiece())
    prefetchStretch(b, streamed.value, pieces[p].start + ahead, unrolledGroups * groupLength,
                    caches.prefetching);
}

} // namespace modelc::cpu
