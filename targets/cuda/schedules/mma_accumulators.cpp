#include "cuda/schedules/mma_accumulators.h"

#include "ir/expr/index.h"
#include "kernel/vectorize.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

/// Padding that spreads the sums of a piece over the banks, when a line of shared memory is a row
/// of the tile and when it is a column.
constexpr int64_t rowPadding = 8, columnPadding = 4;
/// A longer epilogue has enough loads in flight without being unrolled.
constexpr int64_t mostUnrolledRounds = 4;

int64_t paddedWords(int64_t rows, int64_t columns) {
  return (rows + columnPadding) * (columns + rowPadding);
}

/// The largest tiles pass through shared memory in two halves.
int64_t bandRowsOf(int64_t rows, int64_t columns) {
  return paddedWords(rows, columns) * 4 > Kernel::mostStaticSharedBytes ? rows / 2 : rows;
}

/// Whether the results are contiguous down the columns, as in an image with its channels first.
bool runsDownColumns(const Gemm &gemm) {
  return std::ranges::all_of(gemm.epilogue, [&](const Store &store) {
    return strideOf(store.offset, gemm.column) != 1 &&
           std::ranges::any_of(gemm.rows,
                               [&](const Expr &row) { return strideOf(store.offset, row) == 1; });
  });
}

} // namespace

MmaAccumulators::MmaAccumulators(KernelBuilder &b, Expr thread, const DotInstruction &mma,
                                 int64_t rows, int64_t columns, int64_t warpsDown)
    : b(b), thread(std::move(thread)), mma(mma), rows(rows), columns(columns),
      warpRows(rows / warpsDown) {
  const int64_t warpsAcross = this->thread.extent().asInteger().value() / warpSize / warpsDown;
  const Expr warp = this->thread / warpSize;
  warpColumns = columns / warpsAcross;
  top = warp / warpsAcross * warpRows;
  left = warp % warpsAcross * warpColumns;
  sums = b.local("sums", mma.sum, warpRows * warpColumns / warpSize, LocalBuffer::Space::Registers);
  unrolled({sums.size()}, [&](const Indices &i) { b.write({{sums, i[0], cast(mma.sum, 0)}}); });
}

int64_t MmaAccumulators::wordsToStore(int64_t rows, int64_t columns) {
  return paddedWords(bandRowsOf(rows, columns), columns);
}

void MmaAccumulators::unrolled(const Shape &extents,
                               const std::function<void(const Indices &)> &body) const {
  b.nest("u", extents, body, LoopKind::Unrolled);
}

Expr MmaAccumulators::rowOf(const Expr &down, const Expr &half) const {
  return top + down * fragmentLines + half * (fragmentLines / 2) + thread % warpSize / 4;
}

Expr MmaAccumulators::columnOf(const Expr &across, const Expr &next) const {
  return left + across * pieceColumns + thread % 4 * 2 + next;
}

/// `lhs` has a fragment for each row of pieces.
void MmaAccumulators::multiply(const Exprs &lhs, const SharedTile &rhs, SharedTile::Side side,
                               const Expr &slice) const {
  unrolled({warpColumns / fragmentLines}, [&](const Indices &pair) {
    const Expr columnWords = rhs.fragment(side, left + pair[0] * fragmentLines, slice);
    for (size_t down = 0; down < lhs.size(); ++down)
      for (int piece = 0; piece < 2; ++piece)
        b.call(
            {std::string(mma.name),
             {{sums, slot(down, pair[0] * 2 + piece), true}},
             {lhs[down], extract(columnWords, 2 * piece), extract(columnWords, (2 * piece) + 1)}});
  });
}

void MmaAccumulators::addProduct(const SharedTile &lhs, const SharedTile &rhs) const {
  unrolled({lhs.sliceCount()}, [&](const Indices &slice) {
    Exprs fragments;
    for (int64_t row = 0; row < warpRows; row += fragmentLines)
      fragments.push_back(lhs.fragment(SharedTile::Side::Left, top + row, slice[0]));
    multiply(fragments, rhs, SharedTile::Side::Right, slice[0]);
  });
}

/// Each lane already holds the elements that its words of a left operand need.
Expr MmaAccumulators::asFragment(const Expr &slice) const {
  Exprs words;
  for (int number = 0; number < 4; ++number) {
    const int half = number % 2, later = number / 2;
    const auto rounded = [&](int next) {
      return cast(mma.lhs, sums.at(slot(0, slice * 2 + later, half, next)));
    };
    words.push_back(mma.precision == Precision::Tf32
                        ? bitcast(DType::UInt32, sums.at(slot(0, slice, half, later)))
                        : packWord({rounded(0), rounded(1)}));
  }
  return mma.precision == Precision::Tf32
             ? b.call({"roundToTf32", {}, {pack(words)}}, "fragment", DType::UInt32, 4)
             : b.let("fragment", pack(words));
}

void MmaAccumulators::addProduct(const MmaAccumulators &lhs, const SharedTile &rhs) const {
  unrolled({rhs.sliceCount()}, [&](const Indices &slice) {
    multiply({lhs.asFragment(slice[0])}, rhs, SharedTile::Side::RightOfSums, slice[0]);
  });
}

void MmaAccumulators::store(const Value &shared, const Gemm &gemm, const TilePlace &place,
                            const Unaligned &unaligned) const {
  const bool goesDown = runsDownColumns(gemm);
  const int64_t bandRows = bandRowsOf(rows, columns);
  const auto wordAt = [&](const Expr &row, const Expr &column) {
    return goesDown ? column * (bandRows + columnPadding) + row
                    : row * (columns + rowPadding) + column;
  };
  const auto deposit = [&] {
    const Vectorizer pair(2, VectorStyle::AlignedAccesses);
    unrolled({warpRows / fragmentLines, piecesAcross(), 2}, [&](const Indices &at) {
      b.write(
          pair(Stores{{shared, wordAt(rowOf(at[0], at[2]) % bandRows, columnOf(at[1], pair.lane())),
                       bitcast(DType::UInt32, sums.at(slot(at[0], at[1], at[2], pair.lane())))}}));
    });
  };

  const int lanes =
      goesDown ? 1 : lanesDividing(gemm.columnCount(), lanesFor({}, gemm.epilogue, unaligned));
  const Vectorizer vectorize(lanes, VectorStyle::AlignedAccesses);
  const int64_t perLine = goesDown ? bandRows : columns / lanes;
  const auto finish = [&](const Expr &firstRow, const Expr &item) {
    const Expr row = goesDown ? item % perLine : item / perLine;
    const Expr column = (goesDown ? item / perLine : item % perLine) * lanes;
    const Expr sum = bitcast(mma.sum, shared.at(wordAt(row, column + vectorize.lane())));
    const Expr resultRow = b.let("row", firstRow + row), resultColumn = place.firstColumn + column;
    b.when((resultRow < gemm.rowCount()) & (resultColumn < gemm.columnCount()), [&] {
      b.write(vectorize(
          epilogueAt(gemm, place.batch, resultRow, resultColumn + vectorize.lane(), sum)));
    });
  };

  const Expr rounds = bandRows * columns / lanes / thread.extent();
  b.loop("band", rows / bandRows, [&](const Expr &band) {
    b.barrier();
    b.when(equal(top / bandRows, band), deposit);
    b.barrier();
    b.loop(
        "round", rounds,
        [&](const Expr &round) {
          finish(place.firstRow + band * bandRows, round * thread.extent() + thread);
        },
        provably(rounds <= mostUnrolledRounds) ? LoopKind::Unrolled : LoopKind::Serial);
  });
}

} // namespace modelc::cuda
