#include "cpu/gemm/gemm_operands.h"

#include "interpreter/interpreter.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc::cpu {
namespace {

bool isPlain(const Expr &e, const Exprs &reduced) {
  if (e.op() != Op::Load || !predicateOf(e).is(1) || offsetOf(e).readsMemory())
    return false;
  return std::ranges::all_of(reduced, [&](const Expr &axis) {
    const std::optional<Expr> stride = strideOf(offsetOf(e), axis);
    return stride && !dependsOnAny(*stride, reduced);
  });
}

/// An operand in the type that the tile multiplies.
Expr narrowed(const Expr &operand) {
  return operand.dtype() == DType::Int32 ? cast(DType::Int16, operand) : operand;
}

Value temporaryFor(const Map &map, const FusedKernel &kernel, std::string_view role) {
  return {kernel.stores.front().buffer.name() + "." + std::string(role), map.value.dtype(),
          extentsOf(map.axes)};
}

/// Copies just the part of the padded image that the windows cover, channels last.
FusedKernel padImage(Gemm &gemm, const FusedKernel &kernel) {
  const Expr &channel = gemm.reduced.back();
  const Conv &conv = *kernel.conv;
  const Shape imageShape = extentsOf(conv.image.axes);
  const Indices point = indicesAlong(kernel.axes);
  const Indices taps = indicesAlong(kernel.reduced);

  Shape shape{imageShape[0]};
  Indices read{point[0]};
  for (size_t i = 0; i < conv.windows.size(); ++i) {
    const Window &window = conv.windows[i];
    shape.push_back(max((conv.shape[i + 2] - 1) * window.stride +
                            (kernel.reduced[i].extent() - 1) * window.dilation + 1,
                        0));
    read.push_back(point[i + 1] * window.stride + taps[i] * window.dilation);
  }
  shape.insert(shape.end(), {conv.groups, channel.extent()});
  read.insert(read.end(), {point.end()[-2], indicesAlong({channel})[0]});

  Map padded{.axes = makeAxes("i", shape)};
  const Expr &channelsInGroup = kernel.reduced.back().extent();
  Indices pixel{padded.axes.front(), padded.axes.end()[-2] * channelsInGroup + padded.axes.back()};
  Expr inside = padded.axes.back() < channelsInGroup;
  for (size_t i = 0; i < conv.windows.size(); ++i) {
    pixel.push_back(padded.axes[i + 1] - conv.windows[i].padBefore);
    inside = inside & (pixel.back() >= 0) & (pixel.back() < imageShape[i + 2]);
  }
  padded.value = guarded(inside, narrowed(recombineOffsets(conv.image.at(pixel))), 0);

  const Value result = temporaryFor(padded, kernel, "padded");
  gemm.lhs = result.at(flatten(read, shape));
  return kernelFor(padded, result, kernel.origins);
}

/// Makes the last reduced axis a whole number of runs. The left operand is zero in the added step,
/// so the right one may repeat itself there.
void padDepth(Gemm &gemm) {
  const Expr last = gemm.reduced.back();
  if (provablyDivisible(last.extent(), stepsPerRun(gemm)))
    return;
  const Expr padded = gemm.reduced.back() =
      axis("padded", roundUp(last.extent(), stepsPerRun(gemm)));
  gemm.lhs = guarded(padded < last.extent(), substitute(gemm.lhs, {last}, {padded}), 0);
  gemm.rhs = substitute(gemm.rhs, {last}, {min(padded, last.extent() - 1)});
}

} // namespace

std::optional<FusedKernel> makeLhsPlain(Gemm &gemm, const FusedKernel &kernel) {
  if (isPlain(gemm.lhs, gemm.reduced))
    return std::nullopt;
  if (gemm.isInteger())
    padDepth(gemm);
  if (kernel.conv && !gemm.isSwapped)
    return padImage(gemm, kernel);

  Exprs axes = concat(gemm.batches, gemm.rows);
  std::erase_if(axes, [&](const Expr &axis) { return !dependsOn(gemm.lhs, axis); });
  const Map map{concat(axes, gemm.reduced), narrowed(gemm.lhs)};
  const Value result = temporaryFor(map, kernel, "lhs");
  gemm.lhs = result.at(flatten(indicesAlong(map.axes), result.shape()));
  return kernelFor(map, result, kernel.origins);
}

Panels packRhs(const Gemm &gemm, int64_t width, const FusedKernel &kernel) {
  if (const std::optional<Expr> part = gemm.constantPartOfRhs())
    return {Value(kernel.stores.front().buffer.name() + ".weights",
                  evaluate(gemm.inPanels(narrowed(*part), width, stepsPerRun(gemm)))),
            *part};
  const Map map = gemm.inPanels(narrowed(gemm.rhs), width, stepsPerRun(gemm));
  const Value result = temporaryFor(map, kernel, "rhs");
  return {result, gemm.rhs, kernelFor(map, result, kernel.origins)};
}

} // namespace modelc::cpu
