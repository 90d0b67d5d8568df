#include "cuda/schedules/access.h"
#include "cuda/schedules/product.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/vectorize.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

/// From this tile on, a thread holds 2 × 2 squares of sums rather than one.
constexpr int64_t largeTile = 128 * 128;

/// One side of the product, and its K tile in shared memory: [K][rows or columns].
struct Operand {
  Matrix matrix;
  Expr start; ///< Of the block along its lines.
  int64_t length = 0;
  Value shared;
  /// A thread's part of the next K tile, which is loaded while this one is multiplied.
  Value next;

  /// The padding spreads a column of the K tile over the banks.
  int64_t pitch() const { return length + quad; }
};

class GemmBuilder {
public:
  GemmBuilder(const TiledProduct &product, const Unaligned &unaligned)
      : gemm(product.gemm), tile(product.tiling),
        quads(tile.rows * tile.columns >= largeTile ? 2 : 1), span(quads * quad),
        threadCount(tile.rows / span * (tile.columns / span)),
        vectorize(unaligned.empty() ? quad : 1, VectorStyle::AlignedAccesses),
        b(product.name, VectorStyle::AlignedAccesses), thread(b.threads(threadCount)),
        block(b, product) {}

  Launch build() {
    const Operand lhs = makeOperand(Matrix::lhsOf(gemm), block.place.firstRow, tile.rows);
    const Operand rhs = makeOperand(Matrix::rhsOf(gemm), block.place.firstColumn, tile.columns);
    const Expr down = b.let("down", thread / (tile.columns / span));
    const Expr across = b.let("across", thread % (tile.columns / span));

    const Value sums =
        b.local("sums", gemm.sum.dtype(), span * span, LocalBuffer::Space::Registers);
    unrolled({span * span},
             [&](const Indices &i) { b.write({{sums, i[0], cast(gemm.sum.dtype(), 0)}}); });
    const auto fetchBoth = [&](const Expr &kTile) {
      b.when(kTile < block.kTileCount, [&] {
        const Expr firstK = b.let("kTile", block.firstKTile + kTile) * tile.kTile;
        fetch(lhs, firstK);
        fetch(rhs, firstK);
      });
    };
    fetchBoth(0);
    b.loop("current", block.kTileCount, [&](const Expr &kTile) {
      deposit(lhs);
      deposit(rhs);
      b.barrier();
      fetchBoth(kTile + 1);
      unrolled({tile.kTile}, [&](const Indices &k) {
        multiply(sums, fragment(lhs, k[0], down), fragment(rhs, k[0], across));
      });
      b.barrier();
    });

    block.whenComplete(sums, thread, [&] {
      const int lanes = lanesDividing(gemm.columnCount(), vectorize.lanes());
      const Vectorizer results(lanes, VectorStyle::AlignedAccesses);
      unrolled({quads, quad, quads, quad / lanes}, [&](const Indices &at) {
        const Expr row = b.let("row", lhs.start + quadStart(lhs, at[0], down) + at[1]);
        const Expr column = rhs.start + quadStart(rhs, at[2], across) + at[3] * lanes;
        const Expr first = (at[0] * quad + at[1]) * span + at[2] * quad + at[3] * lanes;
        b.when((row < gemm.rowCount()) & (column < gemm.columnCount()), [&] {
          b.write(results(epilogueAt(gemm, block.place.batch, row, column + results.lane(),
                                     sums.at(first + results.lane()))));
        });
      });
    });
    Launch launch = b.finish();
    launch.details = detailsOf(tile);
    return launch;
  }

private:
  void unrolled(const Shape &extents, const std::function<void(const Indices &)> &body) {
    b.nest("u", extents, body, LoopKind::Unrolled);
  }

  Operand makeOperand(Matrix matrix, const Expr &start, int64_t length) {
    matrix.isKMajor =
        !matrix.kAxes.empty() &&
        std::ranges::any_of(collect({matrix.element}, Op::Load), [&](const Expr &load) {
          return strideOf(offsetOf(load), matrix.kAxes.back()) == 1;
        });
    Operand operand{std::move(matrix), start, length};
    const DType type = gemm.sum.dtype();
    operand.shared =
        b.local("shared", type, tile.kTile * operand.pitch(), LocalBuffer::Space::Shared);
    operand.next =
        b.local("next", type, tile.kTile * length / threadCount, LocalBuffer::Space::Registers);
    return operand;
  }

  /// Calls `action(first, line, k)` on each vector of a K tile that this thread moves.
  /// Neighbouring threads take neighbouring addresses, whichever way the operand lies in memory.
  template <class Action> void forEachVector(const Operand &operand, const Action &action) {
    const bool isKMajor = operand.matrix.isKMajor;
    const int lanes = vectorize.lanes();
    const int64_t vectorsPerLine = (isKMajor ? tile.kTile : operand.length) / lanes;
    unrolled({operand.next.size() / lanes}, [&](const Indices &round) {
      const Expr item = round[0] * threadCount + thread;
      const Expr fast = b.let("vector", item % vectorsPerLine) * lanes + vectorize.lane();
      const Expr slow = b.let("line", item / vectorsPerLine);
      action(round[0] * lanes, isKMajor ? slow : fast, isKMajor ? fast : slow);
    });
  }

  void fetch(const Operand &operand, const Expr &firstK) {
    const Matrix &matrix = operand.matrix;
    forEachVector(operand, [&](const Expr &first, const Expr &line, const Expr &k) {
      const Expr inside = isBelow(firstK + k, matrix.depth(), vectorize.lanes()) &
                          isBelow(operand.start + line, matrix.lineCount(), vectorize.lanes());
      const Expr elements = vectorize(
          guarded(inside, matrix.at(block.place.batch, operand.start + line, firstK + k), 0));
      Stores stores;
      for (int lane = 0; lane < vectorize.lanes(); ++lane)
        stores.push_back({operand.next, first + lane, extract(elements, lane)});
      b.write(std::move(stores));
    });
  }

  void deposit(const Operand &operand) {
    forEachVector(operand, [&](const Expr &first, const Expr &line, const Expr &k) {
      b.write(vectorize(Stores{{operand.shared, k * operand.pitch() + line,
                                operand.next.at(first + vectorize.lane())}}));
    });
  }

  /// A thread's quads lie far apart, so that a warp reads consecutive addresses.
  Expr quadStart(const Operand &operand, const Expr &number, const Expr &owner) const {
    return number * (operand.length / quads) + owner * quad;
  }

  Exprs fragment(const Operand &operand, const Expr &k, const Expr &owner) {
    Exprs vectors;
    for (int64_t q = 0; q < quads; ++q)
      vectors.push_back(b.let(
          "quad", operand.shared.at(k * operand.pitch() + quadStart(operand, q, owner), quad)));
    return vectors;
  }

  void multiply(const Value &sums, const Exprs &rows, const Exprs &columns) {
    for (int64_t r = 0; r < quads; ++r) {
      for (int64_t c = 0; c < quads; ++c) {
        unrolled({quad, quad}, [&](const Indices &at) {
          const Expr place = (r * quad + at[0]) * span + c * quad + at[1];
          b.write({{sums, place,
                    sums.at(place) + extract(rows[r], at[0]) * extract(columns[c], at[1])}});
        });
      }
    }
  }

  const Gemm &gemm;
  const Tiling &tile;
  /// A thread's sums are `quads` × `quads` squares, and so `span` × `span`.
  int64_t quads;
  int64_t span;
  int64_t threadCount;
  Vectorizer vectorize;
  KernelBuilder b;
  Expr thread;
  ProductBlock block;
};

} // namespace

Launch buildGemm(const TiledProduct &product, const Unaligned &unaligned) {
  return GemmBuilder(product, unaligned).build();
}

} // namespace modelc::cuda
