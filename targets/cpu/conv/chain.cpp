#include "cpu/conv/chain.h"

#include "cpu/conv/float_sums.h"
#include "cpu/conv/windows.h"
#include "cpu/gemm/gemm.h"
#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"
#include "schedule/point.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

namespace modelc::cpu {
namespace {

/// A dynamic side is taken to be long, since too tall a band costs more than too short a one.
constexpr int64_t assumedSide = 112;
/// How many tasks' worth of time threads are taken to idle at the kernel's end.
constexpr double idleTasks = 2;
/// Of a band that outgrows the cache.
constexpr double costOfSpilling = 1.15;

struct ChainConfig {
  Tile tile;
  /// Of the depthwise result.
  int64_t bandRows = 1;
};

std::string toString(const ChainConfig &config) {
  return fmt::format("chain {}, bands of {}", toString(config.tile), config.bandRows);
}

/// How many of the producer's rows lie under this many rows of windows.
Expr rowsUnder(const Product &depthwise, const Expr &rows) {
  const Window &window = depthwise.im2col->windows[0];
  return (rows - 1) * window.stride +
         (depthwise.convAxes().taps[0].extent() - 1) * window.dilation + 1;
}

Candidates<ChainConfig> candidates(const Chain &chain, const Candidates<Tile> &tiles,
                                   const Caches &caches) {
  const ConvAxes roles = chain.producer.convAxes();
  const int64_t samples = typicalValue(roles.sample.extent(), assumed::batch);
  const int64_t height = typicalValue(roles.pixels[0].extent(), assumedSide);
  const int64_t width = typicalValue(roles.pixels[1].extent(), assumedSide);
  const int64_t rows =
      std::max<int64_t>(typicalValue(chain.depthwise.axes[1].extent(), assumedSide), 1);
  Candidates<ChainConfig> configs;
  for (int64_t bands = 1; bands <= rows; bands += 1 + (bands / 4)) {
    const int64_t bandRows = divideCeil(rows, bands);
    if (!configs.empty() && configs.back().config.bandRows == bandRows)
      continue;
    bands = divideCeil(rows, bandRows);
    const double under = std::min(*rowsUnder(chain.depthwise, bandRows).asInteger(), height);
    for (const auto &[tile, cycles] : tiles) {
      const double tasks =
          1.0 * samples * bands * divideCeil(*roles.filter.extent().asInteger(), tile.width());
      const bool spills = under * width * tile.width() * sizeof(float) > caches.localBytes;
      configs.push_back({{tile, bandRows},
                         cycles * under * bands * (1 + (idleTasks / std::max(tasks, 1.0))) *
                             (spills ? costOfSpilling : 1)});
    }
  }
  return configs;
}

class ChainBuilder {
public:
  ChainBuilder(const Chain &chain, const Tiling &tiling, int64_t bandRows)
      : chain(chain), tile(tiling.tile), bandRows(bandRows), roles(chain.producer.convAxes()),
        b(tiling.kernelName + "_depthwise"), tiles(tiling.makeTiles(b)) {}

  Launch build() && {
    // Whole tiles reach beyond both ends of a band.
    const Expr pixels = bandPixels() + 2 * tile.rows;
    band = b.local("band", DType::Float32, pixels * tile.width(), LocalBuffer::Space::Scratch);
    const Shape tasks{roles.sample.extent(), ceilDiv(chain.depthwise.axes[1].extent(), bandRows),
                      tiles->panelCount()};
    const Expr cycles = pixels * tile.vectors * pointCount(chain.depthwise.reduced);
    forEachInParallel(b, tasks, cycles,
                      [&](const Indices &at) { emitTask(at[0], at[1] * bandRows, at[2]); });
    return b.finish(expandMath);
  }

private:
  Expr bandPixels() const {
    return min(rowsUnder(chain.depthwise, bandRows), roles.pixels[0].extent()) *
           roles.pixels[1].extent();
  }

  void emitTask(const Expr &sample, const Expr &firstRow, const Expr &panel) {
    const Product &depthwise = chain.depthwise;
    const Window &window = depthwise.im2col->windows[0];
    const Expr height = roles.pixels[0].extent(), width = roles.pixels[1].extent();
    const Expr rows = min(bandRows, depthwise.axes[1].extent() - firstRow);
    const Expr top = firstRow * window.stride - window.padBefore;
    const auto pixelAt = [&](const Expr &y) {
      return (sample * height + clamp(y, 0, height)) * width;
    };
    const Expr firstTile = b.let("firstTile", pixelAt(top) / tile.rows);
    const Expr endTile = ceilDiv(pixelAt(top + rowsUnder(depthwise, rows)), tile.rows);
    const auto inBand = [&](const Indices &pixel, const Expr &channel) {
      return (flatten(pixel, {roles.sample.extent(), height, width}) - firstTile * tile.rows) *
                 tile.width() +
             channel - panel * tile.width();
    };

    tiles->changeStore([&](Store &store) {
      store = {band, inBand(indicesAlong(concat({roles.sample}, roles.pixels)), roles.filter),
               asImageElement(store.value)};
    });
    tiles->emitRange({}, panel, {firstTile, b.let("tiles", endTile - firstTile)},
                     {firstTile, ceilDiv(bandPixels(), tile.rows)});

    const Loops loops = windowsOver(inBand);
    const Vectorizer vectorize(tile.lanes, VectorStyle::Simd);
    b.loop("row", rows, [&](const Expr &row) {
      emitWindows(b, loops, vectorize, {sample, firstRow + row},
                  [&](const auto &body) { forEachVectorOf(panel, vectorize, body); });
    });
  }

  /// The band holds what the windows multiply, so each element is converted only once.
  Expr asImageElement(const Expr &stored) const {
    return cast(DType::Float32,
                rewriteLoads(chain.depthwise.im2col->image.value, [&](const Expr &load) {
                  return load.source() == chain.intermediate() ? stored : load;
                }));
  }

  /// The depthwise convolution over [sample, row, column, channel], reading the band.
  Loops windowsOver(const std::function<Expr(const Indices &, const Expr &)> &inBand) const {
    const ConvAxes own = chain.depthwise.convAxes();
    Indices pixel = indicesAlong({own.sample});
    Expr isInside = true;
    for (size_t i = 0; i < own.pixels.size(); ++i) {
      const auto &[stride, dilation, padBefore] = chain.depthwise.im2col->windows[i];
      pixel.push_back(own.pixels[i] * stride + own.taps[i] * dilation - padBefore);
      isInside = isInside & (pixel.back() >= 0) & (pixel.back() < roles.pixels[i].extent());
    }
    Product product = withFloatSums(chain.depthwise);
    product.lhs = band.at(inBand(pixel, own.group), 1, isInside);
    product.axes.pop_back();
    product.reduced.pop_back();
    product.change([&](const Expr &e) { return substitute(e, {own.filter, own.channel}, {0, 0}); });
    return withContiguousConstants(product.asLoops());
  }

  void forEachVectorOf(const Expr &panel, const Vectorizer &vectorize,
                       const std::function<void(const Expr &, const Expr &)> &body) {
    const Expr channels = roles.filter.extent(), whole = channels / tile.lanes;
    const Expr first = panel * tile.vectors, rest = channels % tile.lanes;
    b.loop("vector", min(tile.vectors, whole - first),
           [&](const Expr &v) { body((first + v) * tile.lanes + vectorize.lane(), true); });
    b.when((rest > 0) & equal(panel, tiles->panelCount() - 1),
           [&] { body(whole * tile.lanes + vectorize.lane(), vectorize.lane() < rest); });
  }

  const Chain &chain;
  Tile tile;
  int64_t bandRows;
  /// Of the producer.
  ConvAxes roles;
  KernelBuilder b;
  std::unique_ptr<Tiles> tiles;
  /// [pixel, channel of the panel].
  Value band;
};

} // namespace

Recipe chainRecipe(const FusedKernel &kernel, const ScheduleContext &context) {
  const Chain &chain = *kernel.as<Chain>();
  OperandPacker packer(kernel, context.packed), trial = packer;
  const Candidates<Tile> tiles =
      PlainGemm(chain.producer, context.machine, trial).tiles(context.machine.vectors);
  const ChainConfig config = context.choose(candidates(chain, tiles, context.machine.caches));
  const Tiling tiling = gemmTilings(chain.producer, config.tile, packer, context).back();
  return {toString(config),
          [=](const Unaligned &) { return ChainBuilder(chain, tiling, config.bandRows).build(); },
          packer.preparations()};
}

} // namespace modelc::cpu
