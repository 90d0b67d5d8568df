#include "cpu/blocks/float_blocks.h"

#include "cpu/gemm/microkernel.h"

#include <numeric>

namespace modelc::cpu {
namespace {

/// How many neighbours along K are unrolled.
constexpr int64_t mostUnrolled = 32;
/// The sums that one row keeps for each vector, so that no FMA waits for the one before.
constexpr int partialSums = 4;
/// Widening is bound by arithmetic, so a short wait for each line matters more than bandwidth.
constexpr Prefetching prefetching = Prefetching::everyLine();
constexpr int mantissaBits = 23;
constexpr int halfWordBits = 16;

/// Widens one vector of a panel's columns.
class Widener {
public:
  Widener(KernelBuilder &b, const BlockGemm &problem, const BlockPanels &panels, int lanes,
          const Expr &panel, const Expr &block, int vector)
      : problem(problem), panels(panels), lanes(lanes), first(panels.columnOf(panel, vector)) {
    const Vectorizer vectorize(lanes, VectorStyle::Simd);
    const BlockPanels::Column column = panels.columnOf(panel, vector, vectorize.lane());
    const Expr given = panels.zeroPointAt(column, block);
    zeroPoint = b.let("zeroPoint", vectorize(cast(DType::Float32, given)));
    isWhole = isInteger(given.dtype());
    scale = b.let("scale", vectorize(panels.scaleAt(column, block)));
  }

  /// The weights at `start + within`, less their zero point. `start` begins a word.
  Expr centered(const Expr &start, int64_t within) const {
    const int bits = problem.weights.bits(), perWord = panels.numbersPerWord();
    const Expr offset = panels.wordOffset(first, start / perWord + within / perWord);
    Expr word = panels.words.at(offset, lanes);
    const int64_t field = within % perWord / BlockPanels::wordBytes;
    int64_t position = (within % BlockPanels::wordBytes * 8) + (field * bits);
    if (position >= halfWordBits) {
      word = word >> halfWordBits;
      position -= halfWordBits;
    }
    // In the mantissa of a power of two, a field counts in ones without a shift or a conversion.
    // Inverting its top bit adds half its range to a signed one.
    const int64_t half = isSigned(problem.weights.number.dtype()) ? 1 << (bits - 1) : 0;
    const Expr base = cast(DType::Float32, (int64_t{1} << (mantissaBits - position)) + half);
    const Expr raised = bitcast(DType::Float32, (word & (((1 << bits) - 1) << position)) ^
                                                    bitcast(DType::Int32, base));
    return isWhole ? raised - (zeroPoint + base) : raised - base - zeroPoint;
  }

  Expr scale;

private:
  const BlockGemm &problem;
  const BlockPanels &panels;
  int lanes;
  BlockPanels::Column first;
  Expr zeroPoint;
  bool isWhole = false;
};

std::vector<Widener> widenersFor(KernelBuilder &b, const BlockGemm &problem,
                                 const BlockPanels &panels, Tile tile, const Expr &panel,
                                 const Expr &block) {
  std::vector<Widener> wideners;
  wideners.reserve(tile.vectors);
  for (int v = 0; v < tile.vectors; ++v)
    wideners.emplace_back(b, problem, panels, tile.lanes, panel, block, v);
  return wideners;
}

/// Calls `body` for each position of a block, with the start of its stretch and its place in that.
void forEachInBlock(KernelBuilder &b, const BlockGemm &problem, const Expr &block,
                    const std::function<void(const Expr &, int64_t)> &body) {
  const int64_t stretch = std::gcd(problem.blockSize, mostUnrolled);
  b.loop("stretch", problem.blockSize / stretch, [&](const Expr &part) {
    for (int64_t within = 0; within < stretch; ++within)
      body(block * problem.blockSize + part * stretch, within);
  });
}

class FloatRow final : public Tiles {
public:
  FloatRow(KernelBuilder &b, const BlockGemm &problem, const BlockPanels &panels, const Gemm &rows,
           Tile tile)
      : Tiles(b, rows, tile), problem(problem), panels(panels) {}

private:
  Expr cyclesToAccumulate() const override { return gemm.depth() * tile.vectors; }

  Exprs accumulate(const Place &place, const std::vector<Indices> &rows) override {
    const auto zeros = [&](const char *name, int count) {
      Exprs vectors;
      for (int i = 0; i < count; ++i)
        vectors.push_back(b.declare(name, splat(cast(DType::Float32, 0), tile.lanes)));
      return vectors;
    };
    const Expr row =
        b.let("lhs", valueAt(offsetOf(gemm.lhs), concat(gemm.batches, gemm.rows, gemm.reduced),
                             concat(rows.front(), {0})));
    Exprs sums = zeros("sum", tile.vectors);
    b.loop("block", problem.blockCount(), [&](const Expr &block) {
      panels.prefetch(b, place.panel, block, prefetching);
      const std::vector<Widener> weights =
          widenersFor(b, problem, panels, tile, place.panel, block);
      const Exprs partials = zeros("partial", tile.vectors * partialSums);
      forEachInBlock(b, problem, block, [&](const Expr &start, int64_t within) {
        for (int v = 0; v < tile.vectors; ++v) {
          const Expr &partial = partials[(v * partialSums) + (within % partialSums)];
          b.assign({partial}, {partial + gemm.lhs.source().at(row + start + within) *
                                             weights[v].centered(start, within)});
        }
      });
      for (int v = 0; v < tile.vectors; ++v) {
        const auto own = partials.begin() + (v * partialSums);
        b.assign({sums[v]},
                 {sums[v] + std::accumulate(own + 1, own + partialSums, *own) * weights[v].scale});
      }
    });
    return sums;
  }

  const BlockGemm &problem;
  const BlockPanels &panels;
};

} // namespace

PlainGemm prepareFloatRows(const BlockGemm &problem, Product product, const Machine &machine,
                           OperandPacker &packer) {
  (problem.gemm.isSwapped ? product.rhs : product.lhs) =
      inWholeBlocks(problem, problem.gemm.lhs, packer);
  return {product, machine, packer};
}

std::unique_ptr<Tiles> makeFloatTiles(KernelBuilder &b, const BlockGemm &problem,
                                      const BlockPanels &panels, const PlainGemm &rows, Tile tile,
                                      const Machine &machine) {
  if (tile.rows == 1)
    return std::make_unique<FloatRow>(b, problem, panels, rows.gemm, tile);
  const auto widen = [&, tile](const Value &scratch, const Indices &, const Expr &panel) {
    b.loop("block", problem.blockCount(), [&](const Expr &block) {
      panels.prefetch(b, panel, block, prefetching);
      const std::vector<Widener> weights = widenersFor(b, problem, panels, tile, panel, block);
      forEachInBlock(b, problem, block, [&](const Expr &start, int64_t within) {
        for (int v = 0; v < tile.vectors; ++v)
          b.write({{scratch, (start + within) * tile.width() + v * tile.lanes,
                    weights[v].centered(start, within) * weights[v].scale}});
      });
    });
  };
  return std::make_unique<WideningMicrokernel>(b, rows, problem.blockCount() * problem.blockSize,
                                               tile, machine, widen);
}

} // namespace modelc::cpu
