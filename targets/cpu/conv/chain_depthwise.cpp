#include "cpu/conv/float_sums.h"
#include "cpu/conv/windows.h"
#include "fusion/gemm.h"
#include "fusion/passes/kernel_pass.h"
#include "fusion/passes/replace_kernels.h"
#include "fusion/uses.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc::cpu {
namespace {

bool isPlanar(const Product &conv) {
  return conv.im2col && conv.im2col->windows.size() == 2 && !pointCount(conv.axes).isMeasured() &&
         !pointCount(conv.axes).is(0);
}

/// A dense convolution that stores one tensor, with the channels last.
bool isProducer(const Product &conv) {
  const std::optional<Gemm> gemm = isPlanar(conv) ? asGemm(conv) : std::nullopt;
  return gemm && gemm->batches.empty() && !gemm->isSwapped && gemm->column == conv.axes.back() &&
         gemm->columnCount().isConstant() && conv.convAxes().group.extent().is(1) &&
         conv.epilogue.size() == 1 && conv.epilogue[0].predicate.is(1) &&
         conv.epilogue[0].offset == offsetAlong(conv.axes);
}

bool isDepthwise(const Product &conv) {
  if (!isPlanar(conv) || (conv.lhs.dtype() != DType::Float32 && !canSumInFloats(conv)))
    return false;
  const ConvAxes roles = conv.convAxes();
  return roles.filter.extent().is(1) && roles.channel.extent().is(1) &&
         std::ranges::all_of(roles.taps, [](const Expr &tap) {
           return tap.extent().isConstant() && provably(tap.extent() <= widestUnrolledWindow);
         });
}

/// Whether the image is the producer's result, element for element, and nothing else reads that.
bool convolvesResultOf(const Product &depthwise, const Product &producer) {
  const Value &result = producer.epilogue[0].buffer;
  const Map &image = depthwise.im2col->image;
  const Exprs channelsLast = permuted(image.axes, modelc::channelsLast(image.axes.size()));
  const ConvAxes roles = producer.convAxes();
  Exprs loads = collect({image.value}, Op::Load);
  std::erase_if(loads, [&](const Expr &load) { return !dependsOnAny(load, image.axes); });
  return extentsOf(channelsLast) ==
             extentsOf(concat({roles.sample}, roles.pixels, {roles.filter})) &&
         loads == Exprs{result.at(offsetAlong(channelsLast))} &&
         !dependsOnAny(substitute(image.value, loads, {cast(result.dtype(), 0)}), image.axes) &&
         !std::ranges::contains(
             loadedValues(concat({depthwise.rhs}, expressionsOf(depthwise.epilogue))), result);
}

} // namespace

/// Makes one kernel of a convolution and the depthwise one that follows it, as in an inverted
/// residual block. What passes between them is the block's largest tensor, and then stays in the
/// cache of the thread that computes it.
bool chainDepthwise(FusedProgram &program, const PassTarget &) {
  const Uses uses(program);
  return mergeNeighbours(program, [&](const FusedKernel &first, FusedKernel &second) {
    const Product *producer = first.as<Product>(), *depthwise = second.as<Product>();
    if (!producer || !depthwise || !isProducer(*producer) || !isDepthwise(*depthwise) ||
        !uses.isPrivate(producer->epilogue[0].buffer) || !convolvesResultOf(*depthwise, *producer))
      return false;
    second.work = Chain{*producer, *depthwise};
    return true;
  });
}

} // namespace modelc::cpu
