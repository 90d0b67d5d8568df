// Generators that sum products: MatMul, Conv, their quantized forms, and attention.
#include "random/generators.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

namespace modelc::test {
namespace {

/// The most multiplications in one node. More would slow the interpreter and the simulator.
constexpr int64_t mostProducts = 2'500'000;
/// How much larger the partial sums of Winograd's method are than a convolution's own.
constexpr double winogradGrowth = 32;

/// Of a sum of `depth` products and a bias.
Arithmetic sumOfProducts(Draft &draft, const Operand &a, const Operand &b, double depth,
                         const Operand &bias = {.unit = 1}) {
  if (draft.options().roundsProducts && isFloat(a.type))
    require(a.fits(DType::BFloat16) && b.fits(DType::BFloat16));
  return {(depth * ((a.error * (b.largest + b.error)) + (b.error * a.largest))) + bias.error,
          (depth * a.largest * b.largest) + bias.largest, depth + 1,
          std::min(a.unit * b.unit, bias.unit)};
}

/// How many results each row of `x` may be multiplied into, at `productsPerElement` each.
int64_t anyWidth(Draft &draft, const Operand &x, int64_t productsPerElement = 1) {
  return draft.edgeExtent(
      std::min<int64_t>(mostProducts / std::max<int64_t>(x.size() * productsPerElement, 1), 257));
}

Operand swapLastAxes(Draft &draft, const Operand &x) {
  std::vector<int64_t> order(x.rank());
  std::ranges::iota(order, 0);
  std::swap(order[x.rank() - 1], order[x.rank() - 2]);
  return draft.move(fmt::format("Transpose<perm={}>", order), {x});
}

Operand multiplyMatrices(Draft &draft, const Operand &a, const Operand &b) {
  return draft.compute("MatMul", {a, b}, sumOfProducts(draft, a, b, draft.most(a.shape.back())));
}

Shape batchOf(const Operand &x) {
  return {x.shape.begin(), x.shape.end() - std::min<int64_t>(x.rank(), 2)};
}

Operand matMul(Draft &draft, const Operand &x) {
  const Expr depth = x.shape.back();
  if (x.rank() >= 2 && draft.oneIn(8))
    return multiplyMatrices(draft, x, swapLastAxes(draft, x));
  const Expr width = draft.oneIn(3) ? draft.maybeDynamic(anyWidth(draft, x)) : anyWidth(draft, x);
  const Shape batch = draft.oneIn(3) ? batchOf(x) : Shape{};
  if (draft.oneIn(5))
    return multiplyMatrices(
        draft, x, swapLastAxes(draft, draft.fresh(x.type, concat(batch, {width, depth}))));
  return multiplyMatrices(draft, x, draft.fresh(x.type, concat(batch, {depth, width})));
}

Operand gemm(Draft &draft, const Operand &x) {
  require(x.rank() == 2);
  const bool flipsA = draft.oneIn(4), flipsB = draft.oneIn(2);
  const Expr depth = x.shape[flipsA ? 0 : 1], width = anyWidth(draft, x);
  const Operand b = draft.fresh(x.type, flipsB ? Shape{width, depth} : Shape{depth, width});
  const Operand bias = draft.fresh(x.type, {width});
  Arithmetic arithmetic = sumOfProducts(draft, x, b, draft.most(depth), bias);
  const double alpha = isFloat(x.type) && draft.oneIn(3) ? 0.5 : 1;
  arithmetic.unit *= alpha;
  return draft.compute(
      fmt::format("Gemm<transA={:d},transB={:d},alpha={:.1f}>", flipsA, flipsB, alpha),
      {x, b, bias}, arithmetic);
}

struct Convolution {
  std::string attributes;
  Shape filter;
  /// How many products each result sums.
  int64_t depth = 0;
};

Convolution randomConvolution(Draft &draft, const Operand &x) {
  require(x.shape[1].isConstant());
  const int64_t channels = *x.shape[1].asInteger();
  const SlidingWindow window = randomWindow(draft, x);
  const int64_t taps = elementCount(window.kernel);
  const int64_t groups = draft.pick<int64_t>({1, 1, 1, 1, 2, 3, channels, channels});
  require(groups > 0 && channels % groups == 0);
  const int64_t filters =
      groups == 1 ? anyWidth(draft, x, taps) : groups * draft.pick({1, 1, 2, 5});
  return {fmt::format("<{},group={}>", window.attributes, groups),
          concat({filters, channels / groups}, toShape(window.kernel)), channels / groups * taps};
}

/// Whether a filter has enough channels for Winograd's method, and at least 2×2 taps.
bool maySuitWinograd(const Operand &x, const Shape &filter) {
  const auto mayReach = [](const Expr &extent, int64_t least) { return !(extent < least).is(1); };
  return arithmeticType(x.type) == DType::Float32 && x.rank() == 4 && mayReach(filter[0], 16) &&
         mayReach(filter[1], 16) && mayReach(filter[2], 2) && mayReach(filter[3], 2);
}

Arithmetic byWinograd(const Arithmetic &direct) {
  return {direct.inherited, winogradGrowth * direct.scale, 2};
}

Operand convolve(Draft &draft, const Operand &x, const Convolution &conv, const Operand &filter) {
  const Operand bias = draft.fresh(x.type, {conv.filter[0]});
  Arithmetic arithmetic = sumOfProducts(draft, x, filter, conv.depth, bias);
  const Shape taps(conv.filter.begin() + 2, conv.filter.end());
  if ((taps == Shape{2, 2} || taps == Shape{3, 3}) && maySuitWinograd(x, conv.filter))
    arithmetic = byWinograd(arithmetic);
  return draft.compute("Conv" + conv.attributes,
                       draft.oneIn(3) ? Operands{x, filter} : Operands{x, filter, bias},
                       arithmetic);
}

/// A 1×1 convolution and a depthwise one, which the CPU makes one kernel of.
Operand invertedResidual(Draft &draft, const Operand &x) {
  require(x.shape[1].isConstant());
  const int64_t channels = anyWidth(draft, x, 9), depth = *x.shape[1].asInteger();
  const Convolution expand{"", {channels, depth, 1, 1}, depth};
  const Operand wide = convolve(draft, x, expand, draft.fresh(x.type, expand.filter));
  const SlidingWindow window = randomWindow(draft, wide);
  const Convolution depthwise{fmt::format("<{},group={}>", window.attributes, channels),
                              concat({channels, 1}, toShape(window.kernel)),
                              elementCount(window.kernel)};
  return convolve(draft, wide, depthwise, draft.fresh(x.type, depthwise.filter));
}

Operand convolution(Draft &draft, const Operand &x) {
  const Convolution conv = randomConvolution(draft, x);
  Operand y = convolve(draft, x, conv, draft.fresh(x.type, conv.filter));
  if (!draft.oneIn(5))
    return y;
  // These statistics make factors of 1/4 to 1, which stay exact when folded into the filter.
  const Shape shape{conv.filter[0]};
  const Operands operands{y, draft.weight(x.type, shape, {1, 2, 0.5}), draft.weight(x.type, shape),
                          draft.weight(x.type, shape), draft.weight(x.type, shape, {0, 1, 3})};
  // Folding may spare the convolution's own result its rounding, and rounds the new bias.
  const double refolded = y.fits(y.type) ? 0 : epsilonOf(y.type) * y.largest;
  return draft.compute("BatchNormalization<epsilon=1.0>", operands,
                       {y.error + refolded, y.largest + 4, 4, std::min(y.unit, 0.25) / 4});
}

Operand transposedConvolution(Draft &draft, const Operand &x) {
  const SlidingWindow window = randomWindow(draft, x);
  const int64_t taps = elementCount(window.kernel);
  const Shape shape = concat({x.shape[1], anyWidth(draft, x, 4 * taps)}, toShape(window.kernel));
  const Operand filter = draft.fresh(x.type, shape);
  const Arithmetic direct = sumOfProducts(draft, x, filter, draft.most(x.shape[1]) * taps);
  return draft.compute(fmt::format("ConvTranspose<{}>", window.attributes), {x, filter},
                       maySuitWinograd(x, shape) ? byWinograd(direct) : direct);
}

/// In ONNX's three forms. Sums of integers are exact, and scales are powers of two.
Operand quantizedProduct(Draft &draft, const Operand &x) {
  std::optional<Convolution> conv;
  if (x.rank() >= 3 && draft.oneIn(2))
    conv = randomConvolution(draft, x);
  const Shape shape = conv ? conv->filter : Shape{x.shape.back(), anyWidth(draft, x)};
  const DType type = draft.pick({DType::Int8, DType::UInt8});
  const Operand b = draft.fresh(type, shape, Contents::anything());

  if (draft.oneIn(3)) {
    const Operand left = dequantize(draft, x);
    const Operand right =
        draft.oneIn(2) ? dequantize(draft, b) : dequantize(draft, b, conv ? 0 : 1);
    const Operand y =
        conv ? convolve(draft, left, *conv, right) : multiplyMatrices(draft, left, right);
    return y.error == 0 && draft.oneIn(2) ? quantize(draft, y, x.type) : y;
  }
  const Operand xZero = draft.fresh(x.type, {}, Contents::anything());
  const Operand bZero = draft.fresh(type, {}, {0, 3 * draft.below(2)});
  if (draft.oneIn(2))
    return draft.exact(conv ? "ConvInteger" + conv->attributes : "MatMulInteger",
                       {x, b, xZero, bZero});
  const Operand one = draft.scalar(DType::Float32, 1);
  const Operand outputScale = draft.scalar(DType::Float32, std::exp2(draft.between(7, 11)));
  return draft.exact(conv ? "QLinearConv" + conv->attributes : "QLinearMatMul",
                     {x, one, xZero, b, one, bZero, outputScale, draft.fresh(x.type, {}, {0, 3})});
}

/// A 1×1 convolution to enough channels for Winograd's method in integers, and a small square one.
Operand quantizedBottleneck(Draft &draft, const Operand &given) {
  require(given.shape[1].isConstant());
  const Operand x =
      isFloat(given.type) ? quantize(draft, given, draft.pick({DType::Int8, DType::UInt8})) : given;
  const int64_t side = draft.pick({2, 3, 3}), groups = draft.pick({1, 1, 2});
  const auto widest =
      static_cast<int64_t>(std::sqrt(draft.options().mostElements / (groups * side * side * 1.0)));
  const int64_t channels = std::min<int64_t>(draft.between(16, 48), widest);
  const int64_t filters = std::min<int64_t>(draft.between(16, 48), widest);
  const auto bytes = [&](DType type, const Shape &shape) {
    return draft.weight(type, shape, Contents::anything());
  };
  const Operand one = draft.scalar(DType::Float32, 1),
                zero = draft.weight(DType::Int8, {}, {0, 3 * draft.below(2)});
  const Operand middle = bytes(x.type, {});
  const Operand wide = draft.exact(
      "QLinearConv", {x, one, middle, bytes(DType::Int8, {groups * channels, x.shape[1], 1, 1}),
                      one, zero, draft.scalar(DType::Float32, 128), middle});
  const int64_t dilation = draft.pick({1, 1, 2});
  return draft.exact(
      fmt::format("ConvInteger<group={},dilations={},pads={}>", groups, Extents(2, dilation),
                  Extents(4, dilation)),
      {wide, bytes(DType::Int8, {groups * filters, channels, side, side}), middle, zero});
}

/// Weights of a few bits with a scale for each block along the K axis, and perhaps such rows too.
Operand blockQuantizedProduct(Draft &draft, const Operand &x) {
  require(x.shape.back().isConstant());
  const int64_t blockSize = draft.pick({16, 32, 64});
  const auto dequantized = [&](const Operand &numbers, int64_t axis, bool hasZeroPoints) {
    Shape blocks = numbers.shape;
    blocks[axis] = ceilDiv(blocks[axis], blockSize);
    const auto parameter = [&](DType type, const Contents &contents) {
      return staticExtents(blocks) ? draft.weight(type, blocks, contents)
                                   : draft.input(type, blocks, contents);
    };
    Operands operands{numbers, parameter(DType::Float32, {1, 2, 1.0 / 64})};
    if (hasZeroPoints)
      operands.push_back(parameter(numbers.type, Contents::anything()));
    return draft.exact(fmt::format("DequantizeLinear<axis={},block_size={}>", axis, blockSize),
                       operands);
  };
  const DType type = draft.pick({DType::Int2, DType::UInt2, DType::Int4, DType::UInt4, DType::Int4,
                                 DType::UInt4, DType::Int8, DType::UInt8});
  const Operand weights =
      draft.weight(type, {x.shape.back(), anyWidth(draft, x)}, Contents::anything());
  return multiplyMatrices(draft, x.type == DType::Int8 ? dequantized(x, x.rank() - 1, false) : x,
                          dequantized(weights, 0, draft.oneIn(2)));
}

/// softmax(scale * x kᵀ + mask) v, spelled out as exporters do.
Operand attention(Draft &draft, const Operand &x) {
  const Expr keys = draft.maybeDynamic(anyWidth(draft, x, 2));
  const Expr width = draft.oneIn(2) ? x.shape.back() : draft.edgeExtent(129);
  const Operand k = draft.input(x.type, concat(batchOf(x), {keys, x.shape.back()}), {-1, 1, 1});
  const Operand v = draft.input(x.type, concat(batchOf(x), {keys, width}));
  Operand scores = multiplyMatrices(draft, x, swapLastAxes(draft, k));
  scores = multiply(draft, scores, draft.scalar(x.type, 0.25));
  if (draft.oneIn(2))
    scores = add(draft, scores, partnerOf(draft, scores, x.type, {-2, 0, 2}));
  const Operand shares = softmax(draft, scores, x.rank() - 1);

  // The softmax weights add up to 1, so the error does not grow with the number of keys.
  const double rounding = epsilonOf(draft.options().roundsProducts ? DType::BFloat16 : x.type);
  const double relative = std::expm1(2 * scores.error) + (1.5 * rounding);
  return draft.compute(
      "MatMul", {shares, v},
      {relative * v.largest, v.largest, (2 * draft.most(keys)) + (2 * scores.largest) + 16});
}

} // namespace

Generators productGenerators() {
  const Types types = concat(floatTypes(), {DType::Int32, DType::Int64});
  return {
      {"MatMul", matMul, 12, types, 1, 3},
      {"Gemm", gemm, 3, types, 2, 2},
      {"Conv", convolution, 10, floatTypes(), 3, 4},
      {"inverted residual", invertedResidual, 4, floatTypes(), 4, 4},
      {"ConvTranspose", transposedConvolution, 1, floatTypes(), 3, 4},
      {"quantized product", quantizedProduct, 7, {DType::Int8, DType::UInt8}, 2, 4},
      {"quantized bottleneck",
       quantizedBottleneck,
       3,
       {DType::Int8, DType::UInt8, DType::Float32},
       4,
       4},
      {"block-quantized product", blockQuantizedProduct, 5, {DType::Float32, DType::Int8}, 1, 3},
      {"attention", attention, 4, floatTypes(), 2, 4}};
}

} // namespace modelc::test
