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

/// Two 16-bit elements as one word.
Expr packHalves(const Expr &low, const Expr &high);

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

  /// All threads of the block start to copy the tile in. What lies outside the matrix is zero.
  void fetch(const Expr &batch, const Expr &firstLine, const Expr &firstK,
             const Unaligned &unaligned) const;

  int64_t sliceCount() const { return kTile / perWord / wordsPerSlice; }
  /// A warp loads 16 lines from `firstLine` on, of one slice.
  Expr fragment(Side side, const Expr &firstLine, const Expr &slice) const;

private:
  int64_t rowCount() const { return matrix.isKMajor ? lines : kTile; }
  int64_t wordsPerRow() const { return (matrix.isKMajor ? kTile : lines) / perWord; }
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
