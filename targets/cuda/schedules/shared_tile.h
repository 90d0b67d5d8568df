// A tile of an operand in shared memory, on its way to tensor cores.
#pragma once

#include "cuda/schedules/access.h"
#include "cuda/schedules/operands.h"
#include "kernel/kernel_builder.h"

namespace modelc::cuda {

/// A slice is as much of the K axis as one tensor-core instruction takes.
inline constexpr int64_t wordsPerSlice = 8;
/// The rows, or columns, of a fragment.
inline constexpr int64_t fragmentLines = 16;

/// As many elements as fill a word, the lowest first.
Expr packWord(const Exprs &elements);

/// Part of a Matrix in shared memory, lying the same way as in global memory. It is swizzled: the
/// 16-byte chunks of each row are rotated, so that eight rows at one chunk lie in different banks.
class SharedTile {
public:
  /// Which operand of the instruction a fragment is: they order their four words differently.
  enum class Side : uint8_t {
    Left,
    Right,
    /// The right operand where the left is the sums of an earlier product, still in registers. In
    /// tf32 those hold the K axis in another order, which this must match.
    RightOfSums,
  };

  /// `shared` is made of words, and the tile begins at `start`.
  SharedTile(KernelBuilder &b, Expr thread, const Matrix &matrix, int64_t lines, int64_t kTile,
             Value shared, Expr start);

  static int64_t wordsFor(DType type, int64_t lines, int64_t kTile) {
    return lines * kTile * byteSize(type) / 4;
  }

  /// Finding a pixel in an image of dynamic size takes divisions, which nvcc leaves in the main
  /// loop. This does them once, for the lines that a thread copies. Undefined if there are none.
  Value locateLines(const Expr &firstLine, const Unaligned &unaligned) const;
  /// All threads of the block start to copy the tile in. What lies outside the matrix is zero.
  void fetch(const Expr &batch, const Expr &firstLine, const Expr &firstK,
             const Unaligned &unaligned, const Value &located = {}) const;
  /// For a computed matrix, fetch() in two steps: starts the loads where `isNeeded`, and returns
  /// the stores. Other work can come between them.
  Stores load(const Expr &batch, const Expr &firstLine, const Expr &firstK, const Expr &isNeeded,
              const Unaligned &unaligned) const;

  int64_t sliceCount() const { return kTile / perWord / wordsPerSlice; }
  /// A warp loads 16 lines from `firstLine` on, of one slice.
  Expr fragment(Side side, const Expr &firstLine, const Expr &slice) const;

private:
  int64_t rowCount() const { return matrix.isKMajor ? lines : kTile; }
  int64_t wordsPerRow() const { return (matrix.isKMajor ? kTile : lines) / perWord; }
  /// The line and the K of an element of a row, counted from the corner of the tile.
  std::pair<Expr, Expr> placeOf(const Expr &row, const Expr &along) const {
    return matrix.isKMajor ? std::pair(row, along) : std::pair(along, row);
  }
  Expr wordAt(const Expr &row, const Expr &word) const;
  Expr loadWords(Side side, const Expr &firstLine, const Expr &slice) const;

  KernelBuilder &b;
  Expr thread;
  const Matrix &matrix;
  int64_t lines;
  int64_t kTile;
  Value shared;
  Expr start;
  /// Elements in a word.
  int64_t perWord;
};

} // namespace modelc::cuda
