#include "cuda/schedules/shared_tile.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/storage_cast.h"

#include <algorithm>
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

Expr packWord(const Exprs &elements) {
  const DType type = elements.front().dtype();
  if (elements.size() == 1)
    return bitcast(DType::UInt32, elements.front());
  Expr word;
  for (size_t i = 0; i < elements.size(); ++i) {
    const Expr bits = cast(DType::UInt32, bitcast(plainBits(type), elements[i]));
    word = i == 0 ? bits : word | (bits << (i * bitWidth(type)));
  }
  return word;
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

Stores SharedTile::load(const Expr &batch, const Expr &firstLine, const Expr &firstK,
                        const Expr &isNeeded, const Unaligned &unaligned) const {
  const int lanes = static_cast<int>(wordsPerChunk * perWord);
  const int64_t chunksPerRow = wordsPerRow() / wordsPerChunk, chunks = rowCount() * chunksPerRow;
  Substitution loaded;
  const auto early = [&](const Expr &load) {
    return loaded.contains(load) ? loaded[load] : loaded[load] = b.let("loaded", load);
  };
  Stores stores;
  for (int64_t first = 0; first < chunks; first += *thread.extent().asInteger()) {
    const Expr chunk = first + thread, isOwn = isNeeded & (chunk < chunks);
    const Expr row = chunk / chunksPerRow, word = chunk % chunksPerRow * wordsPerChunk;
    Exprs elements = atEachLane(lanes, unaligned, [&](const Expr &lane) {
      const auto [line, k] = placeOf(row, word * perWord + lane);
      return guarded(isOwn & (firstLine + line < matrix.lineCount()) &
                         isBelow(firstK + k, matrix.depth(), lanes),
                     matrix.at(batch, firstLine + line, firstK + k), 0);
    });
    Exprs words;
    for (auto next = elements.begin(); next != elements.end(); next += perWord)
      words.push_back(packWord({next, next + perWord}));
    stores.push_back({shared, wordAt(row, word), rewriteLoads(pack(words), early), isOwn});
  }
  return stores;
}

Value SharedTile::locateLines(const Expr &firstLine, const Unaligned &unaligned) const {
  const Expr line = axis("line", matrix.lineCount());
  const bool divides =
      std::ranges::any_of(collect({matrix.at(0, line, 0)}, Op::Div), [&](const Expr &e) {
        return dependsOn(e, line) && !e.operand(1).isConstant();
      });
  if (!divides || !matrix.isKMajor || matrix.isComputed ||
      unaligned.contains(matrix.element.source()))
    return {};
  const int64_t chunksPerRow = wordsPerRow() / wordsPerChunk;
  const Expr rounds = ceilDiv(lines * chunksPerRow, thread.extent());
  const Value located =
      b.local("located", DType::Int32, rounds * matrix.lines.size(), LocalBuffer::Space::Registers);
  b.loop(
      "round", rounds,
      [&](const Expr &round) {
        const Expr row = (round * thread.extent() + thread) / chunksPerRow;
        const Indices at = unflatten(b.let("line", firstLine + row), extentsOf(matrix.lines));
        for (size_t i = 0; i < at.size(); ++i)
          b.write({{located, round * at.size() + i, cast(DType::Int32, at[i])}});
      },
      LoopKind::Unrolled);
  return located;
}

void SharedTile::fetch(const Expr &batch, const Expr &firstLine, const Expr &firstK,
                       const Unaligned &unaligned, const Value &located) const {
  if (matrix.isComputed)
    return b.write(load(batch, firstLine, firstK, true, unaligned));
  const bool isAligned = !unaligned.contains(matrix.element.source());
  const int64_t pieceWords = isAligned ? wordsPerChunk : 1;
  const int64_t piecesPerRow = wordsPerRow() / pieceWords, pieces = rowCount() * piecesPerRow;
  const auto copyPiece = [&](const Expr &round, const Expr &piece) {
    const Expr row = piece / piecesPerRow, word = piece % piecesPerRow * pieceWords;
    Indices pixel;
    for (size_t i = 0; located.defined() && i < matrix.lines.size(); ++i) {
      const Expr index = cast(DType::Index, located.at(round * matrix.lines.size() + i));
      pixel.push_back(b.let("pixel", clamp(index, 0, matrix.lines[i].bounds().max)));
    }
    const auto elementAt = [&](const Expr &along) {
      const auto [line, k] = placeOf(row, along);
      return predicated((firstLine + line < matrix.lineCount()) & (firstK + k < matrix.depth()),
                        located.defined() ? matrix.at(batch, pixel, firstK + k)
                                          : matrix.at(batch, firstLine + line, firstK + k));
    };
    const auto fill = [&](const Exprs &elements) {
      b.write({{shared, wordAt(row, word), splat(packWord(elements), pieceWords)}});
    };
    // A load that is always switched off has become a constant.
    const Expr first = elementAt(word * perWord);
    const Expr isInside = first.op() == Op::Load ? predicateOf(first) : false;
    const auto copy = [&] {
      if (isAligned && first.op() == Op::Load)
        return b.call({"copyAsync",
                       {{shared, wordAt(row, word), true}, {first.source(), offsetOf(first)}},
                       {isInside}});
      Exprs elements;
      for (int64_t i = 0; i < perWord; ++i)
        elements.push_back(elementAt(word * perWord + i));
      fill(elements);
    };
    b.when(matrix.filler.defined() ? isInside : true, copy,
           [&] { fill(Exprs(perWord, matrix.filler)); });
  };
  b.loop(
      "round", ceilDiv(pieces, thread.extent()),
      [&](const Expr &round) {
        const Expr piece = round * thread.extent() + thread;
        b.when(piece < pieces, [&] { copyPiece(round, piece); });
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
