#include "cpu/blocks/block_gemm.h"

#include "cpu/blocks/float_blocks.h"
#include "cpu/blocks/integer_blocks.h"
#include "cpu/loops/vector_math.h"

#include <fmt/format.h>

namespace modelc::cpu {
namespace {

/// Up to here, passing over a panel again for each row takes less time than a tile does.
constexpr int64_t mostSingleIntegerRows = 2;
constexpr int64_t mostSingleFloatRows = 3;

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

Recipe recipeFor(std::string_view method, int bits, Tile tile, const Expr &guard,
                 const OperandPacker &packer, std::function<void(KernelBuilder &)> emit) {
  return {fmt::format("{} {}, {}-bit blocks", method, toString(tile), bits),
          [bits, emit = std::move(emit)](const Unaligned &) {
            KernelBuilder b(fmt::format("int{}_matmul", bits));
            emit(b);
            return b.finish(expandMath);
          },
          packer.preparations(), guard};
}

} // namespace

Recipes blockGemmRecipes(const FusedKernel &kernel, const ScheduleContext &context) {
  const Product &product = *kernel.as<Product>();
  const Machine &machine = context.machine;
  const BlockGemm problem = asBlockGemm(product).value();
  const Expr rows = problem.gemm.rowCount();
  const int bits = problem.weights.bits();
  OperandPacker packer(kernel);
  const BlockPanels panels(problem, machine.vectors, packer);

  if (const std::optional<IntegerRows> lhs = prepareIntegerRows(problem, machine, packer)) {
    // With 16 registers, the float sums wait in memory while a block is summed in integers.
    const Tile tile = chooseTile(problem.gemm, machine.vectors.registers > 16 ? 2 : 1, 8, context);
    const auto recipe = [&](Tile shape, const Expr &guard) {
      return recipeFor("integer gemm", bits, shape, guard, packer, [=, &machine](KernelBuilder &b) {
        emitIntegerBlocks(b, problem, panels, *lhs, shape, machine);
      });
    };
    return {recipe(tile.oneRow(), rows <= mostSingleIntegerRows), recipe(tile, true)};
  }

  const PlainGemm lhs = prepareFloatRows(problem, product, machine, packer);
  const Tile tile = chooseTile(problem.gemm, 1, BlockPanels::vectors + 1, context);
  const auto recipe = [&](Tile shape, const Expr &guard) {
    return recipeFor("gemm", bits, shape, guard, packer, [=, &machine](KernelBuilder &b) {
      emitFloatBlocks(b, problem, panels, lhs, shape, machine);
    });
  };
  return {recipe(tile.oneRow(), rows <= mostSingleFloatRows), recipe(tile, true)};
}

} // namespace modelc::cpu
