#include "cuda/schedules/shared_tile.h"

#include "ir/expr/rewrite.h"

#include <numeric>

namespace modelc::cuda {
namespace {

constexpr int64_t wordsPerChunk = 4;
/// The 32 banks, in chunks.
constexpr int64_t chunksAcrossBanks = 8;
/// The rows of one of the four matrices in a fragment.
constexpr int64_t matrixRows = 8;

/// Which half of the lines, and of the slice, word `number` of a fragment holds.
std::pair<Expr, Expr> halvesOf(SharedTile::Side side, const Expr &number) {
  return side == SharedTile::Side::Left ? std::pair(number % 2, number / 2)
                                        : std::pair(number / 2, number % 2);
}

} // namespace

Expr packHalves(const Expr &low, const Expr &high) {
  const auto bits = [](const Expr &x) { return cast(DType::UInt32, bitcast(DType::UInt16, x)); };
  return bits(low) | (bits(high) << 16);
}

SharedTile::SharedTile(KernelBuilder &b, Expr thread, const Matrix &matrix, int64_t lines,
                       int64_t kTile, Value shared, Expr start)
    : b(b), thread(std::move(thread)), matrix(matrix), lines(lines), kTile(kTile),
      shared(std::move(shared)), start(std::move(start)),
      perWord(4 / byteSize(matrix.element.dtype())) {}

Expr SharedTile::wordAt(const Expr &row, const Expr &word) const {
  const int64_t period = std::gcd(wordsPerRow() / wordsPerChunk, chunksAcrossBanks);
  const Expr chunk = word / wordsPerChunk;
  const Expr rotated =
      chunk / period * period + (chunk + row / (chunksAcrossBanks / period)) % period;
  return start + row * wordsPerRow() + rotated * wordsPerChunk + word % wordsPerChunk;
}

void SharedTile::fetch(const Expr &batch, const Expr &firstLine, const Expr &firstK,
                       const Unaligned &unaligned) const {
  const bool isAligned = !unaligned.contains(matrix.element.source());
  const int64_t pieceWords = isAligned ? wordsPerChunk : 1;
  const int64_t piecesPerRow = wordsPerRow() / pieceWords, pieces = rowCount() * piecesPerRow;
  const auto copyPiece = [&](const Expr &piece) {
    const Expr row = piece / piecesPerRow, word = piece % piecesPerRow * pieceWords;
    const auto elementAt = [&](const Expr &along) {
      const Expr line = firstLine + (matrix.isKMajor ? row : along);
      const Expr k = firstK + (matrix.isKMajor ? along : row);
      return predicated((line < matrix.lineCount()) & (k < matrix.depth()),
                        matrix.at(batch, line, k));
    };
    const Expr first = elementAt(word * perWord);
    if (isAligned && first.op() == Op::Load)
      return b.call({"copyAsync",
                     {{shared, wordAt(row, word), true}, {first.source(), offsetOf(first)}},
                     {predicateOf(first)}});
    const Expr value = perWord == 1 ? bitcast(DType::UInt32, first)
                                    : packHalves(first, elementAt(word * perWord + 1));
    b.write({{shared, wordAt(row, word), splat(value, pieceWords)}});
  };
  b.loop(
      "round", ceilDiv(pieces, thread.extent()),
      [&](const Expr &round) {
        const Expr piece = round * thread.extent() + thread;
        b.when(piece < pieces, [&] { copyPiece(piece); });
      },
      isAligned ? LoopKind::Unrolled : LoopKind::Serial);
}

/// No instruction transposes 32-bit elements, so each lane loads its own.
Expr SharedTile::loadWords(Side side, const Expr &firstLine, const Expr &slice) const {
  const Expr group = thread % warpSize / 4, member = thread % 4;
  Exprs words;
  for (int number = 0; number < 4; ++number) {
    const auto [lineHalf, kHalf] = halvesOf(side, number);
    const Expr line = firstLine + lineHalf * matrixRows + group;
    const Expr within = side == Side::RightOfSums ? member * 2 + kHalf : kHalf * 4 + member;
    const Expr k = slice * wordsPerSlice + within;
    words.push_back(shared.at(matrix.isKMajor ? wordAt(line, k) : wordAt(k, line)));
  }
  return b.let("fragment", pack(words));
}

Expr SharedTile::fragment(Side side, const Expr &firstLine, const Expr &slice) const {
  const auto [lineHalf, kHalf] = halvesOf(side, thread % warpSize / matrixRows);
  const Expr line = firstLine + lineHalf * matrixRows, row = thread % matrixRows;
  const Expr word = slice * wordsPerSlice + kHalf * wordsPerChunk;
  const auto call = [&](Intrinsic intrinsic) {
    return b.call(std::move(intrinsic), "fragment", DType::UInt32, 4);
  };
  Expr words;
  if (perWord == 1 && (!matrix.isKMajor || side == Side::RightOfSums))
    words = loadWords(side, firstLine, slice);
  else if (matrix.isKMajor)
    words = call({"loadMatrices", {{shared, wordAt(line + row, word)}}});
  else
    words =
        call({"loadMatricesTransposed", {{shared, wordAt(word * perWord + row, line / perWord)}}});
  return matrix.needsRounding ? call({"roundToTf32", {}, {words}}) : words;
}

} // namespace modelc::cuda
