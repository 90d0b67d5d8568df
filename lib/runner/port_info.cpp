#include "runner/port_info.h"

#include "support/error.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace modelc {

std::string typeName(const PortInfo &port) {
  const auto axes = port.axes | std::views::take(port.axes.size() - (port.isString ? 1 : 0));
  return fmt::format("{}[{}]", port.isString ? "string" : toString(port.dtype),
                     fmt::join(axes | std::views::transform(&AxisInfo::text), ","));
}

Tensor fittedTo(const PortInfo &input, const Tensor &tensor) {
  if (!input.isString && !tensor.holdsStrings())
    return tensor;
  if (!input.isString || tensor.dtype() != input.dtype ||
      tensor.extents().size() != input.axes.size())
    throw usageError("input '{}' must be {}, not {}", printable(input.name), typeName(input),
                     typeName(tensor));
  const AxisInfo &width = input.axes.back();
  if (!tensor.holdsStrings() ||
      (tensor.extents().back() >= width.min && tensor.extents().back() <= width.max))
    return tensor;
  const Tensor packed = packStrings(outerExtents(tensor), unpackStrings(tensor), width.min);
  if (packed.extents().back() > width.max)
    throw usageError("input '{}' takes strings of at most {} bytes, not {}", printable(input.name),
                     width.max, packed.extents().back());
  return packed;
}

std::vector<std::string> namesOf(std::span<const PortInfo> ports) {
  const auto names = ports | std::views::transform(&PortInfo::name);
  return {names.begin(), names.end()};
}

bool hasDimension(std::span<const PortInfo> ports, const std::string &name) {
  return std::ranges::any_of(ports, [&](const PortInfo &port) {
    return std::ranges::contains(port.axes, name, &AxisInfo::text);
  });
}

DimensionValues dimensionsOf(std::span<const PortInfo> inputs, std::span<const Tensor> tensors) {
  DimensionValues values;
  for (const auto &[input, tensor] : std::views::zip(inputs, tensors))
    for (const auto &[axis, extent] : std::views::zip(input.axes, tensor.extents()))
      if (axis.isDynamic)
        values[axis.text] = extent;
  return values;
}

} // namespace modelc
