#include "cpu/gemm/gemm.h"

#include "cpu/gemm/microkernel.h"
#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "ir/expr/index.h"
#include "ir/expr/shape.h"

#include <fmt/format.h>

namespace modelc::cpu {
namespace {

using Streamed = GemmConfig::Streamed;

/// With fewer rows than this, reading the right operand again costs more than missing the cache.
constexpr int64_t fewestRowsPerBlock = 200;
/// With fewer tiles than this, they alone are too little to share between threads.
constexpr int64_t fewestParallelTiles = 8;
/// A guess that only ranks the order that does not suit behind the one that does.
constexpr double costOfOtherOrder = 1.1;

/// The whole right operand stays in cache while the rows pass by once.
void streamRows(KernelBuilder &b, const Gemm &gemm, Microkernel &tiles) {
  const Shape extents = concat(extentsOf(gemm.batches), {tiles.tileCount()});
  forEachInParallel(b, extents, tiles.cyclesPerTile() * tiles.panelCount(), [&](const Indices &at) {
    b.loop("panel", tiles.panelCount(),
           [&](const Expr &panel) { tiles.emit({{at.begin(), at.end() - 1}, at.back(), panel}); });
  });
}

/// A block of rows stays in cache while the panels pass by, each prefetched during the one before.
void streamPanels(KernelBuilder &b, const Gemm &gemm, Microkernel &tiles, const Caches &caches) {
  const Expr rowBytes = max(gemm.depth() * byteSize(gemm.lhs.dtype()), 1);
  const Expr rowsPerBlock = max(caches.localBytes / rowBytes, fewestRowsPerBlock);
  const Expr blocks = ceilDiv(gemm.rowCount(), rowsPerBlock);
  const Expr tilesPerBlock = ceilDiv(tiles.tileCount(), max(blocks, 1));
  const Shape extents = concat(extentsOf(gemm.batches), {blocks, tiles.panelCount()});
  forEachInParallel(b, extents, tiles.cyclesPerTile() * tilesPerBlock, [&](const Indices &at) {
    const Indices batch(at.begin(), at.begin() + gemm.batches.size());
    const Expr &block = at[batch.size()], &panel = at.back();
    const Expr first = b.let("first", block * tilesPerBlock);
    b.loop("tile", min(tilesPerBlock, tiles.tileCount() - first), [&](const Expr &index) {
      tiles.emit({batch, first + index, panel, index, tilesPerBlock});
    });
  });
}

Launch build(const std::string &name, const PlainGemm &problem, const Panels &panels,
             const GemmConfig &config, const Machine &machine) {
  KernelBuilder b(name);
  Microkernel tiles(b, problem, panels, config.tile, machine);
  if (config.streamed == Streamed::Rows)
    streamRows(b, problem.gemm, tiles);
  else
    streamPanels(b, problem.gemm, tiles, machine.caches);
  return b.finish(expandMath);
}

} // namespace

std::string toString(const GemmConfig &config) {
  return fmt::format("gemm {}, streaming {}", toString(config.tile),
                     config.streamed == Streamed::Rows ? "rows" : "panels");
}

Candidates<GemmConfig> candidates(const PlainGemm &problem, const Machine &machine) {
  const Gemm &gemm = problem.gemm;
  Candidates<GemmConfig> configs;
  for (const auto &[tile, cycles] : problem.tiles(machine.vectors)) {
    const Expr bytes = problem.panelBytes(tile);
    const bool isLarge = bytes.isConstant() && provably(bytes > machine.caches.localBytes);
    const bool hasFewTiles =
        provably(gemm.batchCount() * ceilDiv(gemm.rowCount(), tile.rows) < fewestParallelTiles);
    const auto [suited, other] = isLarge || hasFewTiles
                                     ? std::pair(Streamed::Panels, Streamed::Rows)
                                     : std::pair(Streamed::Rows, Streamed::Panels);
    configs.push_back({{tile, suited}, cycles});
    configs.push_back({{tile, other}, cycles * costOfOtherOrder});
  }
  return configs;
}

Recipes gemmRecipes(const FusedKernel &kernel, const ScheduleContext &context) {
  const Product &product = *kernel.as<Product>();
  OperandPacker packer(kernel);
  const PlainGemm problem(product, context.machine, packer);
  const GemmConfig chosen = context.choose(candidates(problem, context.machine));
  const Panels panels = problem.packRhs(chosen.tile, packer);

  const auto recipe = [&](const GemmConfig &config, const Expr &guard) {
    const auto builder = [name = kernelName(product, problem.gemm), problem, panels, config,
                          &machine = context.machine](const Unaligned &) {
      return build(name, problem, panels, config, machine);
    };
    return Recipe{toString(config), builder, packer.preparations(), guard};
  };
  return {recipe({chosen.tile.oneRow(), chosen.streamed}, problem.isOneRow()),
          recipe(chosen, true)};
}

} // namespace modelc::cpu
