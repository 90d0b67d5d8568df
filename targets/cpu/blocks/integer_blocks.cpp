#include "cpu/blocks/integer_blocks.h"

#include "ir/expr/shape.h"

#include <numeric>

namespace modelc::cpu {
namespace {

/// How many neighbours along K are unrolled, and summed in 16 bits if the instruction has no more.
constexpr int64_t mostUnrolled = 32;
/// The products in a block of this size cannot overflow int32.
constexpr int64_t largestBlock = 1 << 15;
constexpr Interval anyInt8{INT8_MIN, INT8_MAX};

const DotInstruction *instructionFor(const Dequantized &weights, const Machine &machine) {
  // A word has two sums of 16 bits, so each takes half of a stretch.
  const int64_t terms = mostUnrolled / 2;
  for (const Interval range : {Interval{0, (1 << weights.bits()) - 1}, anyInt8}) {
    const DotInstruction *instruction = machine.dotFor(anyInt8, range, terms);
    if (instruction && instruction->lhs == DType::Int8)
      return instruction;
  }
  return nullptr;
}

/// What inverting the top bit of each weight adds to it, if the instruction needs that.
int64_t shiftFor(const Dequantized &weights, const DotInstruction &instruction) {
  const bool needsSign = weights.bits() == 8 && isSigned(instruction.rhs);
  const int64_t half = 1 << (weights.bits() - 1);
  return isSigned(weights.number.dtype()) == needsSign ? 0 : needsSign ? -half : half;
}

class IntegerBlocks final : public Tiles {
public:
  IntegerBlocks(KernelBuilder &b, const BlockGemm &problem, const BlockPanels &panels,
                const IntegerRows &lhs, Tile tile, const Machine &machine)
      : Tiles(b, problem.gemm, tile), problem(problem), panels(panels), lhs(lhs),
        prefetching(machine.caches.prefetching), isVirtual(machine.vectors.isVirtual),
        stretch(std::gcd(problem.blockSize, mostUnrolled)),
        shift(shiftFor(problem.weights, lhs.instruction)),
        vectorize(tile.lanes, VectorStyle::Simd) {}

private:
  int64_t lhsElementBytes() const override { return 1; }

  Expr cyclesToAccumulate() const override {
    // One row waits for memory, at a few bytes a cycle.
    return gemm.depth() * tile.vectors * std::max(tile.rows, 4) / 6;
  }

  Exprs accumulate(const Place &place, const std::vector<Indices> &rows) override {
    Exprs sums;
    for (size_t i = 0; i < rows.size() * tile.vectors; ++i)
      sums.push_back(b.declare("sum", splat(cast(DType::Float32, 0), tile.lanes)));
    std::vector<IntegerRows> own;
    own.reserve(rows.size());
    for (const Indices &row : rows)
      own.push_back({inRow(lhs.number, row), inRow(lhs.scale, row), inRow(lhs.correction, row)});
    b.loop("block", problem.blockCount(), [&](const Expr &block) {
      if (tile.rows == 1)
        panels.prefetch(b, place.panel, block, prefetching);
      const auto atBlock = [&](Expr IntegerRows::*part, size_t i) {
        return valueAt(own[i / tile.vectors].*part, gemm.reduced, {block * problem.blockSize});
      };
      Exprs integers;
      for (size_t i = 0; i < sums.size(); ++i) {
        const Expr zeroPoint = panels.zeroPointAt(columnOf(place, i), block) + shift;
        const Expr correction = atBlock(&IntegerRows::correction, i);
        integers.push_back(b.declare(
            "integers", vectorize(zeroPoint.isConstant() ? correction : correction * zeroPoint)));
      }
      b.loop("stretch", problem.blockSize / stretch, [&](const Expr &part) {
        addStretch(integers, place.panel, own, block * problem.blockSize + part * stretch);
      });
      Exprs updated;
      for (size_t i = 0; i < sums.size(); ++i) {
        const Expr scale =
            panels.scaleAt(columnOf(place, i), block) * atBlock(&IntegerRows::scale, i);
        updated.push_back(sums[i] + cast(DType::Float32, integers[i]) * vectorize(scale));
      }
      b.assign(sums, updated);
    });
    return sums;
  }

  BlockPanels::Column columnOf(const Place &place, size_t sum) const {
    return panels.columnOf(place.panel, sum % tile.vectors, vectorize.lane());
  }

  /// `e` in one row, whose start in each tensor is worked out just once.
  Expr inRow(const Expr &e, const Indices &row) {
    return rewriteLoads(valueAt(e, concat(gemm.batches, gemm.rows), row), [&](const Expr &load) {
      const Expr start = valueAt(offsetOf(load), gemm.reduced, {0});
      return load.source().at(offsetOf(load) - start + b.let("start", start), 1, predicateOf(load));
    });
  }

  void addStretch(const Exprs &integers, const Expr &panel, const std::vector<IntegerRows> &rows,
                  const Expr &start) {
    const bool isNarrow = lhs.instruction.sum == DType::Int16;
    Exprs sums = integers;
    if (isNarrow)
      for (Expr &sum : sums)
        sum = b.declare("pairs", splat(cast(DType::Int16, 0), 2 * tile.lanes));
    const int64_t words = stretch / panels.numbersPerWord();
    const auto addWord = [&](const Expr &word) {
      for (int field = 0; field < panels.fieldsPerByte(); ++field) {
        const Expr k = start + word * panels.numbersPerWord();
        Exprs updated;
        for (size_t i = 0; i < sums.size(); ++i) {
          const Expr offset = valueAt(offsetOf(rows[i / tile.vectors].number), gemm.reduced, {k}) +
                              field * BlockPanels::wordBytes;
          updated.push_back(dot(sums[i], lhs.number.source().at(offset, BlockPanels::wordBytes),
                                weightsAt(panel, k, field, i % tile.vectors)));
        }
        b.assign(sums, updated);
      }
    };
    // LLVM would regroup unrolled additions, and run out of registers. So would an engine.
    if ((isNarrow && tile.rows > 1) || isVirtual)
      b.loop("word", words, addWord);
    else
      for (int64_t word = 0; word < words; ++word)
        addWord(word);
    if (!isNarrow)
      return;
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] = dot(integers[i], splat(cast(DType::Int16, 1), 2), sums[i]);
    b.assign(integers, sums);
  }

  /// For each column of a vector, four neighbours along K as bytes.
  Expr weightsAt(const Expr &panel, const Expr &k, int field, int vector) const {
    const int bits = problem.weights.bits();
    const Expr word =
        panels.wordOffset(panels.columnOf(panel, vector), k / panels.numbersPerWord());
    Expr bytes =
        panels.bytes.at(word * BlockPanels::wordBytes, tile.lanes * BlockPanels::wordBytes);
    if (shift != 0)
      bytes = bytes ^ (UINT8_MAX / ((1 << bits) - 1) << (bits - 1));
    return bitcast(lhs.instruction.rhs, (bytes >> (field * bits)) & ((1 << bits) - 1));
  }

  const BlockGemm &problem;
  const BlockPanels &panels;
  const IntegerRows &lhs;
  Prefetching prefetching;
  bool isVirtual;
  int64_t stretch;
  int64_t shift;
  Vectorizer vectorize;
};

} // namespace

std::optional<IntegerRows> prepareIntegerRows(const BlockGemm &problem, const Machine &machine,
                                              OperandPacker &packer) {
  const Gemm &gemm = problem.gemm;
  const Dequantized &weights = problem.weights;
  const std::optional<Dequantized> rows = asDequantized(gemm.lhs, problem.k());
  const DotInstruction *instruction = instructionFor(weights, machine);
  if (!rows || !instruction || rows->number.dtype() != DType::Int8 || !rows->zeroPoint.is(0) ||
      rows->blockSize.value_or(problem.blockSize) % problem.blockSize != 0 ||
      weights.zeroPoint.dtype() != DType::Int32 || problem.blockSize > largestBlock)
    return std::nullopt;

  const Expr number = inWholeBlocks(problem, rows->number, packer);
  const Expr zeroPoint = weights.zeroPoint + shiftFor(weights, *instruction);
  if (zeroPoint.is(0))
    return IntegerRows{number, rows->scale, zeroPoint, *instruction};
  const Expr block = axis("block", problem.blockCount()),
             within = axis("within", problem.blockSize);
  const Exprs axes = concat(gemm.rows, {block});
  const Accumulator sum = Accumulator::of(
      Op::Add,
      cast(DType::Int32, valueAt(number, {problem.k()}, {block * problem.blockSize + within})));
  const Value sums = packer.uninitialized(DType::Int32, extentsOf(axes), "sums");
  packer.prepare(
      {axes,
       {within},
       {{sum}},
       {{sums, offsetAlong(axes), sum.variable * (zeroPoint.isConstant() ? -zeroPoint : -1)}}});
  const Expr correction =
      sums.at(substitute(offsetAlong(axes), {block}, {problem.k() / problem.blockSize}));
  return IntegerRows{number, rows->scale, correction, *instruction};
}

std::unique_ptr<Tiles> makeIntegerTiles(KernelBuilder &b, const BlockGemm &problem,
                                        const BlockPanels &panels, const IntegerRows &lhs,
                                        Tile tile, const Machine &machine) {
  return std::make_unique<IntegerBlocks>(b, problem, panels, lhs, tile, machine);
}

} // namespace modelc::cpu
