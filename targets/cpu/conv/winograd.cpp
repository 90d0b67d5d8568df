#include "cpu/conv/exact_zeros.h"
#include "cpu/conv/winograd_transform.h"
#include "cpu/gemm/register_tile.h"
#include "fusion/gemm.h"
#include "fusion/passes/kernel_pass.h"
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

constexpr int64_t taps = WinogradTransform::taps;
/// With fewer channels than this the transforms cost more than they save.
constexpr int64_t fewestChannels = 16;
/// What one core draws from main memory. Transformed weights are up to four times as large.
constexpr double streamedBytesPerCycle = 4;
/// To transform one vector of one point, with its trip through the cache.
constexpr double cyclesPerTransformedVector = 4;
/// It must promise this much, to be worth its rounding and its larger weights.
constexpr double leastGain = 1.2;
/// Between the planes of the points, so that they do not all fall into one set of the cache.
constexpr int64_t planePadding = 16;

/// The three kernels that stand in for one convolution.
class WinogradKernels {
public:
  WinogradKernels(const Product &conv, WinogradTransform given)
      : conv(conv), roles(conv.convAxes()), transform(std::move(given)), side(transform.points()),
        channels(roles.channel.extent()), filters(roles.filter.extent()),
        tiles(makeAxes("t", {roles.sample.extent(),
                             ceilDiv(roles.pixels[0].extent(), transform.outputs()),
                             ceilDiv(roles.pixels[1].extent(), transform.outputs())})),
        tileCount(pointCount(tiles)), image(planes("image", channels)),
        products(planes("products", filters)) {}

  FusedNodes build(const Origins &origins) const {
    return {FusedKernel{evaluateImage(), origins, "winograd_in"},
            FusedKernel{multiply(), origins, "winograd"},
            FusedKernel{interpolate(), origins, "winograd_out"}};
  }

private:
  Value planes(std::string_view role, const Expr &width) const {
    return {conv.epilogue.front().buffer.name() + "." + std::string(role),
            DType::Float32,
            {side * side, tileCount * width + planePadding}};
  }

  /// The offset of a tile's channel in the plane of one point.
  static Expr offsetIn(const Value &planes, const Expr &point, const Expr &tile,
                       const Expr &channel) {
    return point * planes.shape()[1] + tile * channel.extent() + channel;
  }
  Expr tileNumber() const { return flatten(tiles, extentsOf(tiles)); }

  Loops evaluateImage() const {
    const auto &[source, windows] = *conv.im2col;
    const Expr channel = axis("channel", channels);
    Exprs pixels;
    for (int64_t i = 0; i < side * side; ++i) {
      const Expr y = tiles[1] * transform.outputs() + i / side - windows[0].padBefore;
      const Expr x = tiles[2] * transform.outputs() + i % side - windows[1].padBefore;
      const Expr inside =
          (y >= 0) & (y < source.axes[2].extent()) & (x >= 0) & (x < source.axes[3].extent());
      pixels.push_back(guarded(inside, recombineOffsets(source.at({tiles[0], channel, y, x})), 0));
    }
    Loops loops{.axes = concat(tiles, {channel})};
    for (const Expr &value :
         alongBothAxes(pixels, side, std::bind_front(&WinogradTransform::ofImage, transform)))
      loops.stores.push_back(
          {image, offsetIn(image, loops.stores.size(), tileNumber(), channel), value});
    return loops;
  }

  /// [point, channel, filter].
  Value evaluateFilter() const {
    const Gemm gemm = asGemm(conv).value();
    const Tensor filter = evaluate(Map{concat(gemm.reduced, {gemm.column}), gemm.rhs});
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
    const Expr point = axis("point", side * side), tile = axis("tile", tileCount);
    const Expr filter = axis("filter", filters), channel = axis("channel", channels);
    Product product{.axes = {point, tile, filter},
                    .reduced = {channel},
                    .lhs = image.at(offsetIn(image, point, tile, channel)),
                    .rhs = evaluateFilter().at((point * channels + channel) * filters + filter),
                    .origin = conv.origin};
    product.epilogue = {{products, offsetIn(products, point, tile, filter), product.sum()}};
    return product;
  }

  Loops interpolate() const {
    const Expr filter = axis("filter", filters);
    Exprs values;
    for (int64_t point = 0; point < side * side; ++point)
      values.push_back(products.at(offsetIn(products, point, tileNumber(), filter)));
    const Exprs results =
        alongBothAxes(values, side, std::bind_front(&WinogradTransform::ofProducts, transform));
    Loops loops{.axes = concat(tiles, {filter})};
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      const Expr y = tiles[1] * transform.outputs() + i / transform.outputs();
      const Expr x = tiles[2] * transform.outputs() + i % transform.outputs();
      const Expr inside = (y < roles.pixels[0].extent()) & (x < roles.pixels[1].extent());
      // The sums go in last, so that their loads, which are always in bounds, get no predicate.
      for (const Store &store :
           storesAt(conv.epilogue, conv.axes, {tiles[0], y, x, 0, filter}, inside))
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
  Expr channels;
  Expr filters;
  /// The axes [sample, row of tiles, column of tiles].
  Exprs tiles;
  Expr tileCount;
  Value image;
  Value products;
};

bool isDense3x3OfFloats(const Product &product) {
  if (!product.im2col || product.lhs.dtype() != DType::Float32 || !asGemm(product))
    return false;
  const auto isDense = [](const Window &window) {
    return window.stride == 1 && window.dilation == 1;
  };
  return extentsOf(product.convAxes().taps) == Shape{taps, taps} &&
         std::ranges::all_of(product.im2col->windows, isDense);
}

/// With tiles of `outputs` × `outputs`; 1 stands for the direct convolution.
double estimateCycles(const ConvAxes &roles, int64_t outputs, VectorUnit unit) {
  double tiles = statedValue(roles.sample.extent()).value_or(assumed::batch);
  for (const Expr &pixel : roles.pixels)
    tiles *= divideCeil(statedValue(pixel.extent()).value_or(assumed::imageSide), outputs);
  const int64_t points = (outputs + 2) * (outputs + 2);
  const int64_t channels = *roles.channel.extent().asInteger();
  const int64_t filters = *roles.filter.extent().asInteger();
  // tilesFor() caps the rows that it counts, so it is asked about a part, and its cost is scaled
  // up.
  const auto sample = static_cast<int64_t>(std::clamp<double>(tiles, 1, 1 << 12));
  const double multiplying = tiles / sample * cheapest(tilesFor(sample, filters, unit)).cost;
  const double streaming = filters * sizeof(float) / streamedBytesPerCycle;
  const double transforming =
      outputs == 1 ? 0
                   : cyclesPerTransformedVector * tiles * (channels + filters) / unit.floatLanes();
  return points * ((channels * std::max(multiplying, streaming)) + transforming);
}

/// The quickest transform, or why none is used.
std::expected<WinogradTransform, std::string>
chooseTransform(const FusedKernel &kernel, const Origins &needExactZeros, VectorUnit unit) {
  const Product &conv = *kernel.as<Product>();
  const ConvAxes roles = conv.convAxes();
  const Gemm gemm = asGemm(conv).value();
  if (!roles.group.extent().is(1))
    return std::unexpected("it has groups");
  if (!gemm.hasPlainWeights())
    return std::unexpected("its weights are quantized, or not known when compiling");
  if (!provably(roles.channel.extent() >= fewestChannels) ||
      !provably(roles.filter.extent() >= fewestChannels))
    return std::unexpected(fmt::format("it has fewer than {} channels", fewestChannels));
  if (std::ranges::find_first_of(kernel.origins, needExactZeros) != kernel.origins.end())
    return std::unexpected("later nodes depend on its zeros being exact");

  // Points this close to 1 round several times less than the textbook's 1 and 2.
  const std::array transforms{WinogradTransform({1}), WinogradTransform({0.625, 1.5})};
  const auto cost = [&](const WinogradTransform &transform) {
    return estimateCycles(roles, transform.outputs(), unit);
  };
  const WinogradTransform &best = *std::ranges::min_element(transforms, {}, cost);
  if (leastGain * cost(best) > estimateCycles(roles, 1, unit))
    return std::unexpected("it would gain too little at this size");
  return best;
}

} // namespace

/// Computes a dense 3×3 convolution by Winograd's minimal filtering, as three kernels: one that
/// transforms the image's tiles, a MatMul over the channels for each point, and one that transforms
/// back and does the epilogue. It rounds more, so it is left out where that would gain little, and
/// where a result that must be exactly 0 would not be.
bool useWinograd(FusedProgram &program, const PassTarget &target) {
  const Origins needExactZeros = convolutionsNeedingExactZeros(program.primitives);
  bool changed = false;
  const auto replacementOf = [&](FusedNode node) -> FusedNodes {
    const auto *kernel = std::get_if<FusedKernel>(&node);
    const Product *conv = kernel && !kernel->isEmpty() ? kernel->as<Product>() : nullptr;
    if (conv && isDense3x3OfFloats(*conv)) {
      const auto transform = chooseTransform(*kernel, needExactZeros, target.machine.vectors);
      changed |= transform.has_value();
      if (transform)
        return WinogradKernels(*conv, *transform).build(kernel->origins);
      program.remarks.push_back({conv->origin, "is computed directly: " + transform.error()});
    }
    return {std::move(node)};
  };
  forEachNodeList(program.nodes, [&](FusedNodes &nodes) {
    for (FusedNode &node : std::exchange(nodes, {}))
      std::ranges::move(replacementOf(std::move(node)), std::back_inserter(nodes));
  });
  return changed;
}

} // namespace modelc::cpu
