#include "cpu/gemm/gemm.h"

#include "cpu/gemm/byte_runs.h"
#include "cpu/gemm/microkernel.h"
#include "ir/expr/index.h"
#include "ir/expr/shape.h"

#include <fmt/format.h>

namespace modelc::cpu {
namespace {

using Streamed = GemmConfig::Streamed;

/// With fewer tiles than this, they alone are too little to share between threads.
constexpr int64_t fewestParallelTiles = 8;
/// The hardware prefetches a classifier's float32 weights better by itself, as measured on Zen 3.
constexpr int64_t mostUnprefetchedWeights = 1 << 22;
/// A guess that only ranks the order that does not suit behind the one that does.
constexpr double costOfOtherOrder = 1.1;

std::unique_ptr<Tiles> makeTiles(KernelBuilder &b, const PlainGemm &problem, const Panels &panels,
                                 const GemmConfig &config, const Machine &machine) {
  const Gemm &gemm = problem.gemm;
  const Tile tile = config.tile;
  if (config.streamed == Streamed::Rows || !isHalf(panels.value.dtype()) || tile.rows == 1 ||
      problem.groupSize > 1 || provably(gemm.rowCount() <= tile.rows))
    return std::make_unique<Microkernel>(b, problem, panels, tile, machine);
  const int64_t ahead = machine.caches.prefetching.aheadBytes / byteSize(panels.value.dtype());
  const auto widen = [=, &b](const Value &scratch, const Indices &batch, const Expr &panel) {
    const Expr last = roundUp(gemm.columnCount(), panels.width) - tile.lanes;
    b.loop("k", gemm.depth(), [&](const Expr &k) {
      for (int within = 0; within < tile.width(); within += tile.lanes) {
        const Expr column = min(panel * tile.width() + within, last);
        const Expr offset = problem.offsetIn(panels, batch, k, column);
        b.prefetch(panels.value, offset + ahead);
        b.write({{scratch, k * tile.width() + within,
                  cast(DType::Float32, panels.value.at(offset, tile.lanes))}});
      }
    });
  };
  return std::make_unique<WideningMicrokernel>(b, problem, gemm.depth(), tile, machine, widen,
                                               panels);
}

} // namespace

std::string toString(const GemmConfig &config) {
  return fmt::format("gemm {}, streaming {}", toString(config.tile),
                     config.streamed == Streamed::Rows ? "rows" : "panels");
}

Candidates<GemmConfig> candidates(const PlainGemm &problem, const Machine &machine) {
  const Gemm &gemm = problem.gemm;
  // Only streamed panels are prefetched.
  const bool isClassifier = gemm.rowCount().is(1) && gemm.rhs.op() == Op::Load &&
                            problem.groupSize == 1 &&
                            provably(gemm.depth() * gemm.columnCount() <= mostUnprefetchedWeights);
  Candidates<GemmConfig> configs;
  for (const auto &[tile, cycles] : problem.tiles(machine.vectors)) {
    const Expr bytes = problem.panelBytes(tile);
    const bool isLarge = bytes.isConstant() && provably(bytes > machine.caches.localBytes);
    const bool hasFewTiles =
        provably(gemm.batchCount() * ceilDiv(gemm.rowCount(), tile.rows) < fewestParallelTiles);
    const auto [suited, other] = (isLarge || hasFewTiles) && !isClassifier
                                     ? std::pair(Streamed::Panels, Streamed::Rows)
                                     : std::pair(Streamed::Rows, Streamed::Panels);
    configs.push_back({{tile, suited}, cycles});
    configs.push_back({{tile, other}, cycles * costOfOtherOrder});
  }
  return configs;
}

Tilings gemmTilings(const Product &product, std::optional<Tile> given, OperandPacker &packer,
                    const ScheduleContext &context) {
  if (std::optional<Tilings> runs = byteRunTilings(product, given, packer, context))
    return *runs;
  const Machine &machine = context.machine;
  const PlainGemm problem(product, machine, packer);
  const GemmConfig chosen = given ? GemmConfig{*given, GemmConfig::Streamed::Panels}
                                  : context.choose(candidates(problem, machine));
  const Panels panels = problem.packRhs(chosen.tile, packer, machine.caches.localBytes);
  const auto tiling = [&](const GemmConfig &config, const Expr &guard) {
    return Tiling{
        toString(config),
        kernelName(product, problem.gemm),
        config.tile,
        guard,
        config.streamed == Streamed::Rows,
        [=, &machine](KernelBuilder &b) { return makeTiles(b, problem, panels, config, machine); }};
  };
  return {tiling({chosen.tile.oneRow(), chosen.streamed}, problem.isOneRow()),
          tiling(chosen, true)};
}

} // namespace modelc::cpu
