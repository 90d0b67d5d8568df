#include "cpu/conv/integer_winograd.h"

#include "cpu/conv/conv_cost.h"
#include "cpu/conv/integer_winograd_kernel.h"
#include "cpu/conv/winograd_tiles.h"
#include "interpreter/interpreter.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"

#include <cmath>

namespace modelc::cpu {
namespace {

using Streamed = GemmConfig::Streamed;

/// A wider panel is too large for the cache, once it is transformed.
constexpr int mostVectors = 2;

// As measured on Zen 3, in the cycles of Tile::cyclesPerK(), for one vector of one point.
constexpr double cyclesToTransformImage = 2.5;
constexpr double cyclesToTransformWeights = 1.2;
constexpr double cyclesToInterpolate = 2;
/// For the panels of weights that do not stay in the cache.
constexpr double cyclesToFetchWeights = 1.5;
/// Runs of small weights may make the direct method this much quicker: see byte_runs.h.
constexpr double gainOfByteRuns = 1.4;

/// The largest magnitude that any image can give a sum with these weights.
int64_t largestSum(const Gemm &gemm, const Interval &pixels) {
  const Tensor weights = evaluate(
      Map{concat(gemm.batches, {gemm.column}, gemm.reduced), narrowedTo(DType::Int8, gemm.rhs)});
  const auto *next = reinterpret_cast<const int8_t *>(weights.bytes().data());
  const int64_t depth = *gemm.depth().asInteger();
  const int64_t above = std::max<int64_t>(pixels.max, 0), below = std::max<int64_t>(-pixels.min, 0);
  int64_t largest = 0;
  for (int64_t start = 0; start < weights.size(); start += depth) {
    int64_t positive = 0, negative = 0;
    for (const int8_t weight : std::span(next + start, depth)) {
      positive += std::max<int64_t>(weight, 0);
      negative += std::max<int64_t>(-weight, 0);
    }
    largest = std::max({largest, (above * positive) + (below * negative),
                        (above * negative) + (below * positive)});
  }
  return largest;
}

bool suitsConvolution(const Product &conv, const Machine &machine) {
  if (!hasWinogradWindow(conv) || instructionFor(conv, machine).lhs != DType::Int16)
    return false;
  const Gemm gemm = asGemm(conv).value();
  const ConvAxes roles = conv.convAxes();
  return gemm.constantPartOfRhs() && !gemm.isSwapped && gemm.column == roles.filter &&
         gemm.batches == (roles.group.extent().is(1) ? Exprs{} : Exprs{roles.group}) &&
         provably(min(roles.channel.extent(), roles.filter.extent()) >= fewestWinogradChannels);
}

/// Costs are for one group.
Candidates<WinogradConfig> candidates(const Product &conv, const PlainGemm &problem,
                                      const Machine &machine) {
  const ConvAxes roles = conv.convAxes();
  const double samples = statedValue(roles.sample.extent()).value_or(assumed::batch);
  const double channels = *problem.gemm.reduced.back().extent().asInteger();
  const double filters = *roles.filter.extent().asInteger(), lanes = machine.vectors.floatLanes();
  const auto registerTiles = [&](double rows) {
    const double counted = std::clamp<double>(rows, 1, assumed::tiledExtent);
    PlainGemm sized = problem;
    sized.gemm.rows = {axis("row", std::lround(counted))};
    Candidates<Tile> tiles = sized.tiles(machine.vectors);
    for (auto &[tile, cycles] : tiles)
      cycles *= rows / counted * channels / problem.groupSize;
    return tiles;
  };
  const double direct = *pointCount(roles.taps).asInteger() *
                        cheapest(registerTiles(samples * expectedTiles(conv, 1))).cost;
  Candidates<WinogradConfig> configs{{{}, direct / gainOfByteRuns}};

  const int64_t largest = largestSum(problem.gemm, analyzeOperand(conv.lhs).range().value());
  for (const int64_t points : {4, 5, 6}) {
    const WinogradTransform transform = transformOf(conv, points);
    if (largest > ExactDivision(transform).largestResult())
      continue;
    const double tiles = samples * expectedTiles(conv, transform.outputs());
    const double perTile =
        (cyclesToTransformImage * channels / (2 * lanes)) + (cyclesToInterpolate * filters / lanes);
    const double weights = channels * filters / (2 * lanes);
    const double weightBytes = points * points * channels * filters * sizeof(int16_t);
    const double fetch = weightBytes > 2 * machine.caches.localBytes ? cyclesToFetchWeights : 0;
    for (const auto &[tile, cycles] : registerTiles(tiles)) {
      if (tile.vectors > mostVectors)
        continue;
      const auto add = [&](Streamed streamed, double perWeight) {
        configs.push_back({{points, {tile, streamed}},
                           points * points * (cycles + (tiles * perTile) + (weights * perWeight))});
      };
      const double blocks = std::max(std::floor(tiles / fewestTilesPerPanel), 1.0);
      add(Streamed::Rows, (2 * cyclesToTransformWeights) + (fetch * tiles / tile.rows));
      add(Streamed::Panels, blocks * cyclesToTransformWeights);
    }
  }
  return configs;
}

} // namespace

std::optional<Recipe> integerWinogradRecipe(const FusedKernel &kernel,
                                            const ScheduleContext &context) {
  const Product *conv = kernel.as<Product>();
  if (!conv || !suitsConvolution(*conv, context.machine))
    return std::nullopt;
  OperandPacker packer(kernel, context.packed);
  const PlainGemm problem(*conv, context.machine, packer);
  if (!problem.gemm.hasByteWeights())
    return std::nullopt;
  const WinogradConfig config =
      context.choose(candidates(*conv, problem, context.machine), "winograd");
  if (config.points == 0)
    return std::nullopt;
  return buildWinograd(*conv, problem, config, context.machine, packer);
}

} // namespace modelc::cpu
