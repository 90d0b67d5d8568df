#include "cuda/schedules/mma_accumulators.h"

#include "cuda/gpu_limits.h"
#include "fusion/precision.h"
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
  return paddedWords(rows, columns) * 4 > mostSharedBytes ? rows / 2 : rows;
}

/// Whether the results are contiguous down the columns, as in an image with its channels first.
bool runsDownColumns(const Gemm &gemm, const Stores &epilogue) {
  return std::ranges::all_of(epilogue, [&](const Store &store) {
    return strideOf(store.offset, gemm.column) != 1 &&
           std::ranges::any_of(gemm.rows,
                               [&](const Expr &row) { return strideOf(store.offset, row) == 1; });
  });
}

const char *instructionFor(Precision precision) {
  return precision == Precision::Fp16   ? "multiplyFloat16"
         : precision == Precision::Bf16 ? "multiplyBFloat16"
                                        : "multiplyTf32";
}

} // namespace

WarpSums::WarpSums(KernelBuilder &b, Expr thread, Precision precision, int64_t rows,
                   int64_t columns, int64_t warpsDown)
    : b(b), thread(std::move(thread)), precision(precision), rows(rows), columns(columns),
      warpRows(rows / warpsDown) {
  const int64_t warpsAcross = this->thread.extent().asInteger().value() / warpSize / warpsDown;
  const Expr warp = this->thread / warpSize;
  warpColumns = columns / warpsAcross;
  top = warp / warpsAcross * warpRows;
  left = warp % warpsAcross * warpColumns;
  sums = b.local("sums", DType::Float32, warpRows * warpColumns / warpSize,
                 LocalBuffer::Space::Registers);
  unrolled({sums.size()}, [&](const Indices &i) {
    b.write({{sums, i[0], cast(DType::Float32, 0)}});
  });
}

int64_t WarpSums::wordsToStore(int64_t rows, int64_t columns) {
  return paddedWords(bandRowsOf(rows, columns), columns);
}

void WarpSums::unrolled(const Shape &extents,
                        const std::function<void(const Indices &)> &body) const {
  b.nest("u", extents, body, LoopKind::Unrolled);
}

Expr WarpSums::rowOf(const Expr &down, const Expr &half) const {
  return top + down * fragmentLines + half * (fragmentLines / 2) + thread % warpSize / 4;
}

Expr WarpSums::columnOf(const Expr &across, const Expr &next) const {
  return left + across * pieceColumns + thread % 4 * 2 + next;
}

/// `lhs` has a fragment for each row of pieces.
void WarpSums::multiply(const Exprs &lhs, const SharedTile &rhs, SharedTile::Side side,
                        const Expr &step) const {
  unrolled({warpColumns / fragmentLines}, [&](const Indices &pair) {
    const Expr columnWords = rhs.fragment(side, left + pair[0] * fragmentLines, step);
    for (size_t down = 0; down < lhs.size(); ++down)
      for (int piece = 0; piece < 2; ++piece)
        b.call(
            {instructionFor(precision),
             {{sums, slot(down, pair[0] * 2 + piece), true}},
             {lhs[down], extract(columnWords, 2 * piece), extract(columnWords, (2 * piece) + 1)}});
  });
}

void WarpSums::addProduct(const SharedTile &lhs, const SharedTile &rhs) const {
  unrolled({lhs.stepCount()}, [&](const Indices &step) {
    Exprs fragments;
    for (int64_t row = 0; row < warpRows; row += fragmentLines)
      fragments.push_back(lhs.fragment(SharedTile::Side::Left, top + row, step[0]));
    multiply(fragments, rhs, SharedTile::Side::Right, step[0]);
  });
}

/// Each lane already holds the elements that its words of a left operand need.
Expr WarpSums::asFragment(const Expr &step) const {
  Exprs words;
  for (int number = 0; number < 4; ++number) {
    const int half = number % 2, later = number / 2;
    const auto rounded = [&](int next) {
      return cast(storedType(precision), sums.at(slot(0, step * 2 + later, half, next)));
    };
    words.push_back(precision == Precision::Tf32
                        ? bitcast(DType::UInt32, sums.at(slot(0, step, half, later)))
                        : packHalves(rounded(0), rounded(1)));
  }
  return precision == Precision::Tf32
             ? b.call({"roundToTf32", {}, {pack(words)}}, "fragment", DType::UInt32, 4)
             : b.let("fragment", pack(words));
}

void WarpSums::addProduct(const WarpSums &lhs, const SharedTile &rhs) const {
  unrolled({rhs.stepCount()}, [&](const Indices &step) {
    multiply({lhs.asFragment(step[0])}, rhs, SharedTile::Side::RightOfSums, step[0]);
  });
}

void WarpSums::store(const Value &shared, const Gemm &gemm, const Stores &epilogue,
                     const TilePlace &place, const Unaligned &unaligned) const {
  const bool goesDown = runsDownColumns(gemm, epilogue);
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
      goesDown ? 1 : lanesDividing(gemm.columnCount(), lanesFor({}, epilogue, unaligned));
  const Vectorizer vectorize(lanes, VectorStyle::AlignedAccesses);
  const int64_t perLine = goesDown ? bandRows : columns / lanes;
  const auto finish = [&](const Expr &firstRow, const Expr &item) {
    const Expr row = goesDown ? item % perLine : item / perLine;
    const Expr column = (goesDown ? item / perLine : item % perLine) * lanes;
    const Expr sum = bitcast(DType::Float32, shared.at(wordAt(row, column + vectorize.lane())));
    const Expr resultRow = b.let("row", firstRow + row), resultColumn = place.firstColumn + column;
    b.when((resultRow < gemm.rowCount()) & (resultColumn < gemm.columnCount()), [&] {
      b.write(vectorize(epilogueAt(gemm, epilogue, place.batch, resultRow,
                                   resultColumn + vectorize.lane(), sum)));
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
