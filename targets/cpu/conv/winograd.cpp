#include "cpu/conv/conv_cost.h"
#include "cpu/conv/exact_zeros.h"
#include "cpu/conv/skip_padding.h"
#include "cpu/conv/winograd_tiles.h"
#include "cpu/conv/winograd_transform.h"
#include "fusion/gemm.h"
#include "fusion/passes/kernel_pass.h"
#include "fusion/passes/replace_kernels.h"
#include "interpreter/interpreter.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <expected>

namespace modelc::cpu {
namespace {

/// More points along a tile's side would round too much.
constexpr int64_t mostPoints = 6;
/// To transform one vector of one point, with its trip through the cache.
constexpr double cyclesPerTransformedVector = 4;
/// Between the planes of the points, so that they do not all fall into one set of the cache.
constexpr int64_t planePadding = 16;
/// A larger image is taken in bands, so that what the three kernels pass on stays in the last-level
/// cache. Smaller bands would give the threads too little to share.
constexpr int64_t bytesPerBand = 3 << 20;

/// The three kernels that stand in for one convolution.
class WinogradKernels {
public:
  WinogradKernels(const Product &conv, WinogradTransform given)
      : conv(conv), roles(conv.convAxes()), transform(std::move(given)), side(transform.points()),
        tiles(conv, transform.outputs()), bands(countBands()),
        tile(axis("tile", ceilDiv(pointCount(tiles.axes), bands))),
        image(planes("image", roles.channel)), products(planes("products", roles.filter)) {}

  FusedNodes build(const Origins &origins) const {
    const Value token = Value::token(image.name());
    const Expr band = measuredSymbol(fmt::format("band#{}", conv.origin.position),
                                     {0, std::max<int64_t>(bands.bounds().max, 1)}, token);
    // The last band overlaps the one before, so that all have one size.
    const Expr first = max(min(band * tile.extent(), pointCount(tiles.axes) - tile.extent()), 0);
    const auto inBand = [&](Loops loops) {
      if (bands.is(1))
        return overAllTiles(std::move(loops));
      const Indices place = unflatten(first + tile, extentsOf(tiles.axes));
      loops.change([&](const Expr &e) { return substitute(e, tiles.axes, place); });
      loops.axes = concat({tile}, loops.axes);
      return loops;
    };
    FusedNodes kernels{FusedKernel{inBand(evaluateImage()), origins, "winograd_in"},
                       FusedKernel{multiply(), origins, "winograd"},
                       FusedKernel{inBand(interpolate()), origins, "winograd_out"}};
    if (bands.is(1))
      return kernels;
    const Loop loop{.iteration = band, .tripCount = bands};
    return {FusedControl{{loop, {}, {token}, origins}, kernels}};
  }

private:
  /// Weights that are larger than a band would cost more to read again for each.
  Expr countBands() const {
    const int64_t bytes = side * side * sizeof(float) * *roles.group.extent().asInteger();
    const int64_t channels = *roles.channel.extent().asInteger();
    const int64_t filters = *roles.filter.extent().asInteger();
    const int64_t tilesPerBand = divideCeil(bytesPerBand, bytes * (channels + filters));
    const bool isSmall = statedValue(pointCount(tiles.axes)).value_or(INT64_MAX) < 2 * tilesPerBand;
    return isSmall || bytes * channels * filters > bytesPerBand
               ? 1
               : ceilDiv(pointCount(tiles.axes), tilesPerBand);
  }

  Loops overAllTiles(Loops loops) const {
    loops.change([&](const Expr &e) { return substitute(e, {tile}, {offsetAlong(tiles.axes)}); });
    loops.axes = concat(tiles.axes, loops.axes);
    return loops;
  }

  Value planes(std::string_view role, const Expr &channel) const {
    return {conv.epilogue.front().buffer.name() + "." + std::string(role),
            DType::Float32,
            {side * side, pointCount({tile, roles.group, channel}) + planePadding}};
  }

  /// The offset of a channel of the current tile and group, in the plane of one point.
  Expr offsetIn(const Value &planes, const Expr &point, const Expr &channel) const {
    return point * planes.shape()[1] + offsetAlong({tile, roles.group, channel});
  }

  /// Of one tile, as is interpolate().
  Loops evaluateImage() const {
    const auto &[source, windows] = *conv.im2col;
    const Expr &channel = roles.channel;
    Exprs pixels;
    for (int64_t i = 0; i < side * side; ++i) {
      const Expr y = tiles.rows.position(i / side) - windows[0].padBefore;
      const Expr x = tiles.columns.position(i % side) - windows[1].padBefore;
      const Expr inside =
          (y >= 0) & (y < source.axes[2].extent()) & (x >= 0) & (x < source.axes[3].extent());
      const Indices at{roles.sample, offsetAlong({roles.group, channel}), y, x};
      pixels.push_back(guarded(inside, recombineOffsets(source.at(at)), 0));
    }
    Loops loops{.axes = {roles.group, channel}};
    for (const Expr &value :
         alongBothAxes(pixels, side, std::bind_front(&WinogradTransform::ofImage, transform)))
      loops.stores.push_back({image, offsetIn(image, loops.stores.size(), channel), value});
    return loops;
  }

  /// [point, channel, group, filter].
  Value evaluateFilter() const {
    const Tensor filter =
        evaluate(Map{concat(conv.reduced, {roles.group, roles.filter}), conv.rhs});
    const int64_t taps = transform.taps();
    const int64_t count = filter.size() / (taps * taps);
    Tensor result(DType::Float32, {side * side, count});
    const auto *from = reinterpret_cast<const float *>(filter.bytes().data());
    auto *to = reinterpret_cast<float *>(result.mutableBytes().data());
    const auto weights = transform.ofFilter();
    std::vector<double> sums(count);
    for (int64_t point = 0; point < side * side; ++point) {
      std::ranges::fill(sums, 0);
      for (int64_t tap = 0; tap < taps * taps; ++tap)
        if (const double weight =
                weights[point / side][tap / taps] * weights[point % side][tap % taps];
            weight != 0)
          for (int64_t i = 0; i < count; ++i)
            sums[i] += weight * from[(tap * count) + i];
      std::ranges::copy(sums, to + (point * count));
    }
    return {"filter", result};
  }

  Product multiply() const {
    const Expr point = axis("point", side * side);
    const Expr &filter = roles.filter, &channel = roles.channel;
    Product product{.axes = {point, roles.group, tile, filter},
                    .reduced = {channel},
                    .lhs = image.at(offsetIn(image, point, channel)),
                    .rhs = evaluateFilter().at(offsetAlong({point, channel, roles.group, filter})),
                    .origin = conv.origin};
    product.epilogue = {{products, offsetIn(products, point, filter), product.sum()}};
    return product;
  }

  Loops interpolate() const {
    const Expr &filter = roles.filter;
    Exprs values;
    for (int64_t point = 0; point < side * side; ++point)
      values.push_back(products.at(offsetIn(products, point, filter)));
    const Exprs results =
        alongBothAxes(values, side, std::bind_front(&WinogradTransform::ofProducts, transform));
    Loops loops{.axes = {roles.group, filter}};
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      const Expr y = tiles.rows.position(i / transform.outputs());
      const Expr x = tiles.columns.position(i % transform.outputs());
      const Expr inside = (y < roles.pixels[0].extent()) & (x < roles.pixels[1].extent());
      // The sums go in last, so that their loads, which are always in bounds, get no predicate.
      for (const Store &store : storesAt(conv.epilogue, roles.pixels, {y, x}, inside))
        loops.stores.push_back(store.changed(
            [&](const Expr &e) { return substitute(e, {conv.sum()}, {results[i]}); }));
    }
    return loops;
  }

  const Product &conv;
  ConvAxes roles;
  WinogradTransform transform;
  /// How many points lie along each side of a transformed tile.
  int64_t side;
  WinogradTiles tiles;
  Expr bands;
  /// Within a band.
  Expr tile;
  Value image;
  Value products;
};

double estimateCycles(const Product &conv, const WinogradTransform &transform, VectorUnit unit) {
  const ConvAxes roles = conv.convAxes();
  const double tiles = expectedTiles(conv, transform.outputs());
  const Expr channels = roles.group.extent() * (roles.channel.extent() + roles.filter.extent());
  const double vectors = tiles * statedValue(roles.sample.extent()).value_or(assumed::batch) *
                         *channels.asInteger() / unit.floatLanes();
  return transform.points() * transform.points() *
         (cyclesPerTap(roles, tiles, unit) + (cyclesPerTransformedVector * vectors));
}

/// The quickest transform, or why none is used.
std::expected<WinogradTransform, std::string>
chooseTransform(const Product &conv, bool needsExactZeros, const Machine &machine) {
  const VectorUnit unit = machine.vectors;
  const ConvAxes roles = conv.convAxes();
  const Gemm gemm = asGemm(conv).value();
  if (!gemm.hasPlainWeights())
    return std::unexpected("its weights are quantized, or not known when compiling");
  if (!provably(roles.channel.extent() >= fewestWinogradChannels) ||
      !provably(roles.filter.extent() >= fewestWinogradChannels))
    return std::unexpected(fmt::format("it has fewer than {} channels{}", fewestWinogradChannels,
                                       roles.group.extent().is(1) ? "" : " in a group"));
  if (needsExactZeros)
    return std::unexpected("later nodes depend on its zeros being exact");

  const int64_t taps = *roles.taps[0].extent().asInteger();
  std::vector<WinogradTransform> transforms;
  for (int64_t points = taps + 1; points <= mostPoints; ++points)
    transforms.emplace_back(taps, points);
  const auto cost = [&](const WinogradTransform &transform) {
    return estimateCycles(conv, transform, unit);
  };
  const WinogradTransform &best = *std::ranges::min_element(transforms, {}, cost);
  // The transforms would amplify bfloat16's rounding, so this method stays in float32.
  const DotInstruction *dot = machine.dotFor(conv.precision);
  const double direct = cyclesWithoutPadding(conv, unit).value_or(directCycles(roles, unit));
  if (leastGain * cost(best) > direct / (dot ? dot->groupSize : 1))
    return std::unexpected("it would gain too little at this size");
  return best;
}

} // namespace

/// Computes a 2×2 or 3×3 convolution by Winograd's minimal filtering, as three kernels: one that
/// transforms the image's tiles, a MatMul over the channels for each point, and one that transforms
/// back and does the epilogue. It rounds more, so it is left out where that would gain little, and
/// where a result that must be exactly 0 would not be.
bool useWinograd(FusedProgram &program, const PassTarget &target) {
  const Origins needExactZeros = convolutionsNeedingExactZeros(program.primitives);
  return replaceKernels(program, [&](const FusedKernel &kernel) -> FusedNodes {
    const Product *conv = kernel.as<Product>();
    if (!conv || conv->lhs.dtype() != DType::Float32 || !hasWinogradWindow(*conv))
      return {};
    const Origins &origins = kernel.origins;
    const bool needsZeros = std::ranges::find_first_of(origins, needExactZeros) != origins.end();
    const auto transform = chooseTransform(*conv, needsZeros, target.machine);
    if (transform)
      return WinogradKernels(*conv, *transform).build(origins);
    program.remarks.push_back({conv->origin, "is computed directly: " + transform.error()});
    return {};
  });
}

} // namespace modelc::cpu
