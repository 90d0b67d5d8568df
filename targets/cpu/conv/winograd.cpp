// Winograd's minimal filtering F(m, 3), in two dimensions. Each tile of m×m results is a product of
// polynomials, taken at the points 0, some pairs ±a, and infinity. That is three kernels:
// evaluating the image's tiles, a MatMul over the channels for each point, and interpolating with
// the epilogue.
#include "cpu/schedules.h"
#include "interpreter/interpreter.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/vectorize.h"

#include <algorithm>
#include <cmath>

namespace modelc::cpu {
namespace {

constexpr int64_t taps = 3;
/// With fewer channels than this the transforms cost more than they save.
constexpr int64_t fewestChannels = 16;
/// What one core draws from main memory. Transformed weights are up to four times as large.
constexpr double streamedBytesPerCycle = 4;
/// To transform one vector of one point, with its trip through the cache.
constexpr double cyclesPerTransformedVector = 4;
/// It must promise this much, to be worth its rounding and its larger weights.
constexpr double leastGain = 1.2;
/// Stands in for the side of an image whose size is dynamic.
constexpr int64_t assumedSide = 28;
/// Between the planes of the points, so that they do not all fall into one set of the cache.
constexpr int64_t planePadding = 16;

/// Lowest power first.
using Polynomial = std::vector<double>;

class Transform {
public:
  /// The points are 0, then +a and -a for each of `pairs`, then infinity.
  explicit Transform(std::vector<double> pairs) : pairs(std::move(pairs)) {}

  int64_t outputs() const { return 2 * std::ssize(pairs); }
  int64_t points() const { return outputs() + 2; }

  Exprs ofImage(const Exprs &pixels) const {
    const auto apply = [&](const Polynomial &inSquares, size_t first) {
      Expr sum = pixels[first + (2 * (inSquares.size() - 1))];
      for (size_t i = 0; i + 1 < inSquares.size(); ++i)
        sum = sum + pixels[first + (2 * i)] * inSquares[i];
      return sum;
    };
    Exprs values{apply(withRootsExcept(0), 0)};
    for (const double a : pairs) {
      const Expr even = apply(withRootsExcept(a), 2), odd = apply(withRootsExcept(a), 1);
      values.insert(values.end(), {even + odd * a, even + odd * -a});
    }
    values.push_back(apply(withRootsExcept(0), 1));
    return values;
  }

  /// For each point, the weight of each tap.
  std::vector<std::array<double, taps>> ofFilter() const {
    std::vector<double> finite{0};
    for (const double a : pairs)
      finite.insert(finite.end(), {a, -a});
    std::vector<std::array<double, taps>> rows;
    for (const double p : finite) {
      double scale = 1;
      for (const double q : finite)
        scale /= p == q ? 1 : p - q;
      rows.push_back({scale, scale * p, scale * p * p});
    }
    rows.push_back({0, 0, 1});
    return rows;
  }

  Exprs ofProducts(const Exprs &values) const {
    Exprs results;
    for (int64_t i = 0; i < outputs(); ++i) {
      Expr sum = i == 0 ? values.front() : i + 1 == outputs() ? values.back() : Expr();
      for (size_t j = 0; j < pairs.size(); ++j) {
        const Expr &plus = values[(2 * j) + 1], &minus = values[(2 * j) + 2];
        const Expr term = (i % 2 == 0 ? plus + minus : plus - minus) * std::pow(pairs[j], i);
        sum = sum.defined() ? sum + term : term;
      }
      results.push_back(sum);
    }
    return results;
  }

private:
  /// The product of x² - a² over the other pairs, as a polynomial in x².
  Polynomial withRootsExcept(double skipped) const {
    Polynomial product{1};
    for (const double a : pairs) {
      if (a == skipped)
        continue;
      product.insert(product.begin(), 0);
      for (size_t i = 0; i + 1 < product.size(); ++i)
        product[i] -= a * a * product[i + 1];
    }
    return product;
  }

  std::vector<double> pairs;
};

/// Applies a transform to the columns of a square, then to the rows. Both are in row-major order.
Exprs alongBothAxes(const Exprs &square, int64_t side,
                    const std::function<Exprs(const Exprs &)> &transform) {
  std::vector<Exprs> rows;
  for (int64_t x = 0; x < side; ++x) {
    Exprs column;
    for (int64_t y = 0; y < side; ++y)
      column.push_back(square[(y * side) + x]);
    column = transform(column);
    rows.resize(column.size());
    for (size_t y = 0; y < column.size(); ++y)
      rows[y].push_back(column[y]);
  }
  Exprs result;
  for (const Exprs &row : rows)
    result = concat(std::move(result), transform(row));
  return result;
}

class WinogradSchedule {
public:
  WinogradSchedule(const FusedKernel &kernel, const Gemm &gemm, Transform given)
      : kernel(kernel), conv(*kernel.conv), gemm(gemm), transform(std::move(given)),
        side(transform.points()), channels(kernel.reduced.back().extent()), filters(conv.shape[1]),
        tiles(makeAxes("t", {conv.shape[0], ceilDiv(conv.shape[2], transform.outputs()),
                             ceilDiv(conv.shape[3], transform.outputs())})),
        tileCount(product(extentsOf(tiles))), image(planes("image", channels)),
        products(planes("products", filters)) {}

  std::vector<Call> build(VectorUnit unit) const {
    std::vector<Call> calls;
    const auto add = [&](const char *name, FusedKernel step) {
      step.origins = kernel.origins;
      calls = concat(std::move(calls), schedule(step, unit));
      for (Variant &variant : calls.back().variants)
        variant.kernel.name = name;
    };
    add("winograd_in", evaluateImage());
    add("winograd", multiply());
    add("winograd_out", interpolate());
    return calls;
  }

private:
  Value planes(std::string_view role, const Expr &width) const {
    return {kernel.stores.front().buffer.name() + "." + std::string(role),
            DType::Float32,
            {side * side, tileCount * width + planePadding}};
  }

  /// The offset of a tile's channel in the plane of one point.
  static Expr offsetIn(const Value &planes, const Expr &point, const Expr &tile,
                       const Expr &channel) {
    return point * planes.shape()[1] + tile * channel.extent() + channel;
  }
  Expr tileNumber() const { return flatten(tiles, extentsOf(tiles)); }

  FusedKernel evaluateImage() const {
    const Expr channel = axis("channel", channels);
    Exprs pixels;
    for (int64_t i = 0; i < side * side; ++i) {
      const Expr y = tiles[1] * transform.outputs() + i / side - conv.windows[0].padBefore;
      const Expr x = tiles[2] * transform.outputs() + i % side - conv.windows[1].padBefore;
      const Expr inside = (y >= 0) & (y < conv.image.axes[2].extent()) & (x >= 0) &
                          (x < conv.image.axes[3].extent());
      pixels.push_back(
          guarded(inside, recombineOffsets(conv.image.at({tiles[0], channel, y, x})), 0));
    }
    FusedKernel step{.axes = concat(tiles, {channel})};
    for (const Expr &value :
         alongBothAxes(pixels, side, std::bind_front(&Transform::ofImage, transform)))
      step.stores.push_back(
          {image, offsetIn(image, step.stores.size(), tileNumber(), channel), value});
    return step;
  }

  /// [point, channel, filter].
  Value evaluateFilter() const {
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

  FusedKernel multiply() const {
    const Expr point = axis("point", side * side), tile = axis("tile", tileCount);
    const Expr filter = axis("filter", filters), channel = axis("channel", channels);
    const MatMul matMul{{point, tile, filter},
                        {channel},
                        image.at(offsetIn(image, point, tile, channel)),
                        evaluateFilter().at((point * channels + channel) * filters + filter)};
    const Sweep sweep = matMul.asReduce().accumulators;
    return {.axes = matMul.axes,
            .reduced = matMul.reduced,
            .sweeps = {sweep},
            .stores = {{products, offsetIn(products, point, tile, filter), sweep[0].variable}},
            .matMul = matMul};
  }

  FusedKernel interpolate() const {
    const Expr filter = axis("filter", filters);
    Exprs values;
    for (int64_t point = 0; point < side * side; ++point)
      values.push_back(products.at(offsetIn(products, point, tileNumber(), filter)));
    const Exprs results =
        alongBothAxes(values, side, std::bind_front(&Transform::ofProducts, transform));
    FusedKernel step{.axes = concat(tiles, {filter})};
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      const Expr y = tiles[1] * transform.outputs() + i / transform.outputs();
      const Expr x = tiles[2] * transform.outputs() + i % transform.outputs();
      const Expr inside = (y < conv.shape[2]) & (x < conv.shape[3]);
      // The sums go in last, so that their loads, which are always in bounds, get no predicate.
      for (const Store &store :
           storesAt(kernel.stores, kernel.axes, {tiles[0], y, x, 0, filter}, inside))
        step.stores.push_back(store.changed(
            [&](const Expr &e) { return substitute(e, {gemm.result}, {results[i]}); }));
    }
    return step;
  }

  const FusedKernel &kernel;
  const Conv &conv;
  const Gemm &gemm;
  Transform transform;
  /// Of the square of points.
  int64_t side;
  Expr channels;
  Expr filters;
  /// The axes [sample, row of tiles, column of tiles].
  Exprs tiles;
  Expr tileCount;
  Value image;
  Value products;
};

bool suitsWinograd(const FusedKernel &kernel, const Gemm &gemm) {
  const Conv &conv = *kernel.conv;
  const auto isDense = [](const Window &window) {
    return window.stride == 1 && window.dilation == 1;
  };
  return conv.windows.size() == 2 && conv.groups == 1 &&
         std::ranges::all_of(conv.windows, isDense) && kernel.reduced[0].extent().is(taps) &&
         kernel.reduced[1].extent().is(taps) && !gemm.isInteger() &&
         gemm.constantPartOfRhs() == gemm.rhs &&
         provably(kernel.reduced[2].extent() >= fewestChannels) &&
         provably(conv.shape[1] >= fewestChannels);
}

/// With tiles of `outputs` × `outputs`; 1 stands for the direct convolution.
double estimateCycles(const FusedKernel &kernel, int64_t outputs, VectorUnit unit) {
  const Shape &shape = kernel.conv->shape;
  const auto tilesAlong = [&](const Expr &side) {
    return ceilDiv(side.asInteger().value_or(assumedSide), outputs);
  };
  const Expr tiles = shape[0].asInteger().value_or(1) * tilesAlong(shape[2]) * tilesAlong(shape[3]);
  const int64_t points = (outputs + 2) * (outputs + 2);
  const int64_t channels = *kernel.reduced[2].extent().asInteger(), filters = *shape[1].asInteger();
  // cyclesToCover() takes a huge count for a dynamic one, so the tiles are counted in parts.
  const Expr sample = min(tiles, 1 << 12);
  const double parts = static_cast<double>(*tiles.asInteger()) / *sample.asInteger();
  const double multiplying =
      parts * cyclesToCover(sample, filters, chooseTile(sample, filters, unit));
  const double streaming = filters * sizeof(float) / streamedBytesPerCycle;
  const double transforming = outputs == 1 ? 0
                                           : cyclesPerTransformedVector * *tiles.asInteger() *
                                                 (channels + filters) / unit.floatLanes();
  return points * ((channels * std::max(multiplying, streaming)) + transforming);
}

} // namespace

std::optional<std::vector<Call>> scheduleWinograd(const FusedKernel &kernel, VectorUnit unit) {
  const std::optional<Gemm> gemm = kernel.conv ? asGemm(kernel) : std::nullopt;
  if (!gemm || !suitsWinograd(kernel, *gemm))
    return std::nullopt;
  // Points this close to 1 round several times less than the textbook's 1 and 2.
  const std::array transforms{Transform({1}), Transform({0.625, 1.5})};
  const auto cost = [&](const Transform &transform) {
    return estimateCycles(kernel, transform.outputs(), unit);
  };
  const Transform &best = *std::ranges::min_element(transforms, {}, cost);
  if (leastGain * cost(best) > estimateCycles(kernel, 1, unit))
    return std::nullopt;
  return WinogradSchedule(kernel, *gemm, best).build(unit);
}

} // namespace modelc::cpu
