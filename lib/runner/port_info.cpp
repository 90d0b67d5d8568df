#include "runner/port_info.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace modelc {

std::string typeName(const PortInfo &port) {
  return fmt::format("{}[{}]", port.dtype,
                     fmt::join(port.axes | std::views::transform(&AxisInfo::text), ","));
}

std::string typeName(const Tensor &tensor) {
  return fmt::format("{}{}", tensor.dtype(), toString(tensor.extents()));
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
