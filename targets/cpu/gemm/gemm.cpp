#include "cpu/gemm/gemm.h"

#include "cpu/gemm/microkernel.h"
#include "cpu/loops/vector_math.h"
#include "ir/expr/index.h"
#include "ir/expr/shape.h"

#include <fmt/format.h>

namespace modelc::cpu {
namespace {

using Streamed = GemmConfig::Streamed;

/// With fewer tiles than this, they alone are too little to share between threads.
constexpr int64_t fewestParallelTiles = 8;
/// A guess that only ranks the order that does not suit behind the one that does.
constexpr double costOfOtherOrder = 1.1;

/// A tile of several rows would convert each weight again, in the units that multiply.
void streamWidenedPanels(KernelBuilder &b, const PlainGemm &problem, const Panels &panels,
                         Tile tile, const Machine &machine) {
  const Gemm &gemm = problem.gemm;
  const Expr size = gemm.depth() * tile.width();
  const Value widened = b.local("panel", DType::Float32, size, LocalBuffer::Space::Scratch);
  Microkernel tiles(b, problem, {widened, gemm.rhs, true}, tile, machine);
  tiles.streamPanels(sizeof(float), machine.caches, [&](const Indices &batch, const Expr &panel) {
    const Expr start =
        (flatten(batch, extentsOf(gemm.batches)) * tiles.panelCount() + panel) * size;
    b.loop("vector", size / tile.lanes, [&](const Expr &v) {
      const Expr offset = start + v * tile.lanes;
      b.prefetch(panels.value, offset + prefetchBytes / byteSize(panels.value.dtype()));
      b.write(
          {{widened, v * tile.lanes, cast(DType::Float32, panels.value.at(offset, tile.lanes))}});
    });
  });
}

Launch build(const std::string &name, const PlainGemm &problem, const Panels &panels,
             const GemmConfig &config, const Machine &machine) {
  KernelBuilder b(name);
  Microkernel tiles(b, problem, panels, config.tile, machine);
  if (config.streamed == Streamed::Rows)
    tiles.streamRows();
  else if (isHalf(panels.value.dtype()) && config.tile.rows > 1 && !tiles.tileCount().is(1) &&
           !getenv("INREG"))
    streamWidenedPanels(b, problem, panels, config.tile, machine);
  else
    tiles.streamPanels(byteSize(problem.gemm.lhs.dtype()), machine.caches);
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
  const Panels panels = problem.packRhs(chosen.tile, packer, context.machine.caches.localBytes);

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
