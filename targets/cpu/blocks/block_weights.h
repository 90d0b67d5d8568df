// Weights of 2, 4 or 8 bits with a scale for each block along the K axis, and their panels.
#pragma once

#include "fusion/gemm.h"
#include "ir/expr/rewrite.h"
#include "kernel/kernel_builder.h"
#include "machine/machine.h"
#include "schedule/packing.h"

namespace modelc::cpu {

/// An operand whose element is (number - zeroPoint) * scale, in terms of its Gemm's axes.
struct Dequantized {
  Expr number; ///< A load.
  Expr zeroPoint;
  Expr scale;
  /// Nothing if the scale and the zero point are the same all along the K axis.
  std::optional<int64_t> blockSize;

  int bits() const { return static_cast<int>(bitWidth(number.dtype())); }
};

std::optional<Dequantized> asDequantized(const Expr &element, const Expr &k);

/// A Gemm of one matrix of such weights.
struct BlockGemm {
  Gemm gemm;
  Dequantized weights;
  /// A multiple of the numbers in a word. The last block is padded.
  int64_t blockSize = 0;

  const Expr &k() const { return gemm.reduced.front(); }
  int64_t blockCount() const;
};

/// Nothing for 8-bit weights without blocks, which the plain GEMM takes as they are.
std::optional<BlockGemm> asBlockGemm(const Product &product);

/// A value of the left operand as a load from rows that are contiguous and cover whole blocks. It
/// is copied unless it is that already.
Expr inWholeBlocks(const BlockGemm &problem, const Expr &element, OperandPacker &packer);

/// The numbers are stored as [panel, word along K, column], so a vector of words holds a few
/// neighbours along K for each of its columns. Within a word, each byte's lowest field comes first,
/// then each byte's next one: a shift and a mask give the four neighbours that a dot instruction
/// takes. Scales and zero points are stored as [panel, block, column].
///
/// A panel is as wide as a tile, unless several CPU levels share it.
class BlockPanels {
public:
  static constexpr int wordBytes = 4;
  /// Any more would leave a tile too few rows.
  static constexpr int vectors = 2;

  /// Where a column is stored.
  struct Column {
    Expr panel;
    Expr within;
  };

  BlockPanels(const BlockGemm &problem, const Machine &machine, OperandPacker &packer);

  int fieldsPerByte() const { return 8 / bits; }
  int numbersPerWord() const { return wordBytes * fieldsPerByte(); }
  /// A lane of one of a tile's vectors. `tile` counts along the columns.
  Column columnOf(const Expr &tile, int vector, const Expr &lane = 0) const;
  /// Where a column's word at this position along K lies, in words.
  Expr wordOffset(const Column &column, const Expr &word) const;
  Expr scaleAt(const Column &column, const Expr &block) const;
  Expr zeroPointAt(const Column &column, const Expr &block) const;
  /// Fetches what a tile of one row will read a little after this block.
  void prefetch(KernelBuilder &b, const Expr &tile, const Expr &block,
                const Prefetching &how) const;
  /// For each load of the weights, the same element as a load from the panels.
  Substitution packedLoads() const;

  /// Views of the same numbers.
  Value bytes;
  Value words;

private:
  struct Parameter {
    Expr given;
    /// The part of it that is stored, unless it is a constant.
    Expr load;
    Value stored;
    int64_t blocks = 1;
  };

  Parameter pack(const Expr &given, std::string_view role, OperandPacker &packer) const;
  Expr storedAt(const Parameter &parameter, const Column &column, const Expr &block) const;
  Expr parameterAt(const Parameter &parameter, const Column &column, const Expr &block) const;

  BlockGemm problem;
  int bits;
  int lanes;
  int width;
  Expr panelCount;
  int64_t wordCount;
  Value numbers;
  Parameter scale;
  Parameter zeroPoint;
};

} // namespace modelc::cpu
