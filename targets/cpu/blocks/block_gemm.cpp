#include "cpu/blocks/block_gemm.h"

#include "cpu/blocks/float_blocks.h"
#include "cpu/blocks/integer_blocks.h"

#include <fmt/format.h>

namespace modelc::cpu {
namespace {

/// Up to here, passing over a panel again for each row takes less time than a tile does.
constexpr int64_t mostSingleIntegerRows = 2;
constexpr int64_t mostSingleFloatRows = 3;
/// The registers of a tile's operands: the weights and a broadcast, and for integers the packed
/// weights, a mask and two products as well.
constexpr int floatOperands = BlockPanels::vectors + 1;
constexpr int integerOperands = floatOperands + BlockPanels::vectors + 3;

/// The tiles of the panels' width. `spare` registers hold something other than sums.
Tile chooseTile(const Gemm &gemm, int registersPerSum, int spare, const ScheduleContext &context) {
  const VectorUnit unit = context.machine.vectors;
  Candidates<Tile> tiles = tilesFor(gemm.rowCount(), gemm.columnCount(), unit);
  std::erase_if(tiles, [&](const Candidate<Tile> &candidate) {
    const Tile &tile = candidate.config;
    return tile.vectors != BlockPanels::vectors ||
           (tile.rows * tile.vectors * registersPerSum) + spare > unit.registers;
  });
  return context.choose(tiles);
}

} // namespace

Tilings blockGemmTilings(const Product &product, std::optional<Tile> given, OperandPacker &packer,
                         const ScheduleContext &context) {
  const Machine &machine = context.machine;
  const BlockGemm problem = asBlockGemm(product).value();
  const BlockPanels panels(problem, machine, packer);
  const auto tilings = [&](std::string_view method, Tile tile, int64_t mostSingleRows,
                           const auto &lhs, auto makeTiles) {
    const int bits = problem.weights.bits();
    const auto tiling = [&](Tile shape, const Expr &guard) {
      return Tiling{.schedule = fmt::format("{} {}, {}-bit blocks", method, toString(shape), bits),
                    .kernelName = fmt::format("int{}_matmul", bits),
                    .tile = shape,
                    .guard = guard,
                    .makeTiles = [=, &machine](KernelBuilder &b) {
                      return makeTiles(b, problem, panels, lhs, shape, machine);
                    }};
    };
    return Tilings{tiling(tile.oneRow(), problem.gemm.rowCount() <= mostSingleRows),
                   tiling(tile, true)};
  };

  if (const std::optional<IntegerRows> lhs = prepareIntegerRows(problem, machine, packer)) {
    // With 16 registers, the float sums wait in memory while a block is summed in integers.
    const int registersPerSum = machine.vectors.registers > 16 ? 2 : 1;
    return tilings("integer gemm",
                   given ? *given
                         : chooseTile(problem.gemm, registersPerSum, integerOperands, context),
                   mostSingleIntegerRows, *lhs, makeIntegerTiles);
  }
  return tilings("gemm", given ? *given : chooseTile(problem.gemm, 1, floatOperands, context),
                 mostSingleFloatRows, prepareFloatRows(problem, product, machine, packer),
                 makeFloatTiles);
}

} // namespace modelc::cpu
