#include "schedule/packing.h"

#include "fusion/gemm.h"
#include "interpreter/interpreter.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <fmt/format.h>

namespace modelc {

std::string OperandPacker::nameFor(std::string_view role) {
  std::string first = fmt::format("{}.{}", name, role);
  const int count = ++roleCounts[first];
  return count == 1 ? first : fmt::format("{}{}", first, count);
}

Value OperandPacker::constant(const Map &map, std::string_view role) {
  if (packed)
    for (const auto &[earlier, tensor] : *packed)
      if (earlier.axes == map.axes && earlier.value == map.value)
        return {nameFor(role), tensor};
  const Tensor tensor = evaluate(map);
  if (packed)
    packed->emplace_back(map, tensor);
  // Or the weights would be in memory twice by the time that the last are packed.
  for (const Value &source : loadedValues({map.value}))
    source.constant()->releasePages();
  return {nameFor(role), tensor};
}

Value OperandPacker::temporary(const Map &map, std::string_view role) {
  Value result = uninitialized(map.value.dtype(), extentsOf(map.axes), role);
  kernels.push_back(loopsFor(map, result));
  return result;
}

Value OperandPacker::store(const Map &map, std::string_view role) {
  return isWorthStoring(map.value, pointCount(map.axes)) && staticExtents(extentsOf(map.axes))
             ? constant(map, role)
             : temporary(map, role);
}

Value OperandPacker::uninitialized(DType type, Shape shape, std::string_view role) {
  return {nameFor(role), type, std::move(shape)};
}

Map padded(const Map &map, const Shape &shape, const Indices &start) {
  const Exprs axes = makeAxes("i", shape);
  Indices source;
  Expr inside = true;
  for (size_t i = 0; i < axes.size(); ++i) {
    source.push_back(axes[i] - start[i]);
    if (shape[i] != map.axes[i].extent() || !start[i].is(0))
      inside = inside & (source[i] >= 0) & (source[i] < map.axes[i].extent());
  }
  return {axes, guarded(inside, valueAt(map.value, map.axes, source), 0)};
}

Map paddedAtEnd(const Map &map, const Expr &extent) {
  Shape shape = extentsOf(map.axes);
  shape.back() = extent;
  return padded(map, shape, Indices(shape.size(), 0));
}

Map channelsLastImage(const Product &conv) {
  const Map &image = conv.im2col.value().image;
  const ConvAxes roles = conv.convAxes();
  const Expr group = axis("group", roles.group.extent());
  const Expr channel = axis("channel", roles.channel.extent());
  Exprs axes = image.axes;
  axes.erase(axes.begin() + 1);
  return {concat(axes, {group, channel}),
          substitute(image.value, {image.axes[1]}, {group * channel.extent() + channel})};
}

Map paddedImage(const Product &conv, int64_t extraPixels) {
  const ConvAxes roles = conv.convAxes();
  Shape shape{roles.sample.extent()};
  Indices start{0};
  for (size_t i = 0; i < roles.pixels.size(); ++i) {
    const auto &[stride, dilation, padBefore] = conv.im2col->windows[i];
    const Expr last = (roles.pixels[i].extent() - 1) * stride;
    shape.push_back(max(last + (roles.taps[i].extent() - 1) * dilation + 1, 0));
    start.push_back(padBefore);
  }
  shape.back() = shape.back() + extraPixels;
  return padded(channelsLastImage(conv), concat(shape, extentsOf({roles.group, roles.channel})),
                concat(start, {0, 0}));
}

} // namespace modelc
