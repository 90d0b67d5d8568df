#include "cpu/conv/skip_padding.h"

#include "cpu/conv/conv_cost.h"
#include "fusion/gemm.h"
#include "fusion/passes/kernel_pass.h"
#include "fusion/passes/replace_kernels.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/expr/typical.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace modelc::cpu {
namespace {

/// Each tap becomes a kernel.
constexpr int64_t mostTaps = 9;
/// To store a vector of one tap's sums and load it again, in multiples of one channel's work.
constexpr double channelsPerPartialSum = 12;
/// To launch a kernel, and for the threads to wait for each other after it.
constexpr double cyclesPerKernel = 4'000;

/// The box of results whose windows have this tap inside the image.
struct Reach {
  Indices tap;
  Indices first;
  Shape extents;
};

/// Of each tap that may reach a result.
std::vector<Reach> reachesOf(const Product &conv) {
  const ConvAxes roles = conv.convAxes();
  const auto &[image, windows] = *conv.im2col;
  std::vector<Reach> reaches;
  for (int64_t number = 0; !pointCount(roles.taps).is(number); ++number) {
    Reach reach{unflatten(number, extentsOf(roles.taps))};
    for (size_t i = 0; i < windows.size(); ++i) {
      const auto &[stride, dilation, padBefore] = windows[i];
      const Expr before = padBefore - reach.tap[i] * dilation;
      const Expr end =
          min(ceilDiv(image.axes[2 + i].extent() + before, stride), roles.pixels[i].extent());
      reach.first.push_back(max(ceilDiv(before, stride), 0));
      reach.extents.push_back(max(end - reach.first.back(), 0));
    }
    if (!product(reach.extents).is(0))
      reaches.push_back(reach);
  }
  return reaches;
}

bool coversAll(const Product &conv, const Reach &reach) {
  return reach.extents == extentsOf(conv.convAxes().pixels) &&
         std::ranges::all_of(reach.first, [](const Expr &first) { return first.is(0); });
}

/// Padding times an infinite weight is a NaN, which must not be lost.
bool hasFiniteWeights(const Product &conv) {
  return std::ranges::all_of(loadedValues({conv.rhs}), [](const Value &weights) {
    return std::isfinite(weights.constant()->largestMagnitude());
  });
}

/// A MatMul over the channels, without its epilogue.
Product productOf(const Product &conv, const Reach &reach) {
  const ConvAxes roles = conv.convAxes();
  const auto &[image, windows] = *conv.im2col;
  Exprs axes = conv.axes;
  Indices source{roles.sample, roles.group * roles.channel.extent() + roles.channel};
  for (size_t i = 0; i < windows.size(); ++i) {
    const auto &[stride, dilation, padBefore] = windows[i];
    axes[1 + i] = axis(axes[1 + i].name(), reach.extents[i]);
    source.push_back((reach.first[i] + axes[1 + i]) * stride + reach.tap[i] * dilation - padBefore);
  }
  return {.axes = axes,
          .reduced = {roles.channel},
          .lhs = valueAt(image.value, image.axes, source),
          .rhs = valueAt(conv.rhs, roles.taps, reach.tap),
          .precision = conv.precision,
          .origin = conv.origin};
}

/// The tap that covers every result comes last, and adds the others' sums before the epilogue.
FusedNodes splitByTap(const Product &conv, const Origins &origins) {
  std::vector<Reach> reaches = reachesOf(conv);
  const auto whole = std::ranges::find_if(reaches, std::bind_front(coversAll, conv));
  Product last = productOf(conv, *whole);
  reaches.erase(whole);

  FusedNodes kernels;
  Expr total = conv.sum();
  for (const Reach &reach : reaches) {
    Product part = productOf(conv, reach);
    const Value sums(fmt::format("{}.tap{}", conv.epilogue.front().buffer.name(), kernels.size()),
                     DType::Float32, extentsOf(part.axes));
    part.epilogue = {{sums, offsetAlong(part.axes), part.sum()}};
    kernels.emplace_back(FusedKernel{part, origins, "conv_tap"});

    Indices at = indicesAlong(conv.axes);
    Expr isReached = true;
    for (size_t i = 0; i < reach.first.size(); ++i) {
      at[1 + i] = at[1 + i] - reach.first[i];
      isReached = isReached & (at[1 + i] >= 0) & (at[1 + i] < reach.extents[i]);
    }
    total = total + sums.at(flatten(at, sums.shape()), 1, isReached);
  }
  for (const Store &store : conv.epilogue)
    last.epilogue.push_back(
        store.changed([&](const Expr &e) { return substitute(e, {conv.sum()}, {total}); }));
  kernels.emplace_back(FusedKernel{last, origins, "conv_tap"});
  return kernels;
}

/// A dynamic side stands for the expected one, and the padding cuts as much from that.
double expectedPixels(const Product &conv, const Reach &reach) {
  double pixels = 1;
  for (const auto &[pixel, extent] : std::views::zip(conv.convAxes().pixels, reach.extents)) {
    constexpr int64_t hugeSide = 1 << 20;
    const int64_t cut = typicalValue(pixel.extent(), hugeSide) - typicalValue(extent, hugeSide);
    pixels *= std::max<int64_t>(expectedSide(pixel.extent()) - cut, 0);
  }
  return pixels;
}

} // namespace

std::optional<double> cyclesWithoutPadding(const Product &conv, VectorUnit unit) {
  const std::optional<Gemm> gemm = conv.im2col ? asGemm(conv) : std::nullopt;
  if (!gemm || gemm->isInteger() || !gemm->hasPlainWeights())
    return std::nullopt;
  const ConvAxes roles = conv.convAxes();
  if (gemm->column != roles.filter || !provably(pointCount(roles.taps) <= mostTaps))
    return std::nullopt;
  const std::vector<Reach> reaches = reachesOf(conv);
  if (std::ranges::none_of(reaches, std::bind_front(coversAll, conv)))
    return std::nullopt;
  const double overhead = 1 + (channelsPerPartialSum / *roles.channel.extent().asInteger());
  double cycles = 0;
  for (const Reach &reach : reaches)
    cycles += (overhead * cyclesPerTap(roles, expectedPixels(conv, reach), unit)) + cyclesPerKernel;
  if (leastGain * cycles > directCycles(roles, unit) || !hasFiniteWeights(conv))
    return std::nullopt;
  return cycles;
}

/// Where a dilation is large beside its image, most taps fall into the padding. This makes a MatMul
/// of each tap, over just the results for which it does not.
bool skipPadding(FusedProgram &program, const PassTarget &target) {
  return replaceKernels(program, [&](const FusedKernel &kernel) {
    const Product *conv = kernel.as<Product>();
    return conv && cyclesWithoutPadding(*conv, target.machine.vectors)
               ? splitByTap(*conv, kernel.origins)
               : FusedNodes{};
  });
}

} // namespace modelc::cpu
