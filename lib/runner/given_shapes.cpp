#include "runner/given_shapes.h"

#include "support/error.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

void addShape(DimensionValues &dimensions, const PortInfo &port, std::string_view shape) {
  const auto mismatch = [&] { return usageError("the input is {}", printable(typeName(port))); };
  const std::vector<std::string> extents = split(shape, 'x');
  if (extents.size() != port.axes.size() - (port.isString ? 1 : 0))
    throw mismatch();
  for (const auto &[axis, text] : std::views::zip(port.axes, extents)) {
    if (text == "?")
      continue;
    const int64_t extent = parseInteger(text).value_or(-1);
    if (extent < 0)
      throw usageError("'{}' is not an extent", text).withNote("write a whole number, or ?");
    if (extent < axis.min || extent > axis.max)
      throw axis.isDynamic ? usageError("the library was compiled for '{}' in {}..{}",
                                        printable(axis.text), axis.min, axis.max)
                           : mismatch();
    if (axis.isDynamic && dimensions.try_emplace(axis.text, extent).first->second != extent)
      throw usageError("'{}' is already {}", printable(axis.text), dimensions.at(axis.text));
  }
}

} // namespace

DimensionValues withShapes(DimensionValues dimensions, std::span<const std::string> assignments,
                           std::span<const PortInfo> ports) {
  for (const std::string &assignment : assignments) {
    try {
      const size_t equals = assignment.rfind('=');
      if (equals == std::string::npos)
        throw usageError("expected INPUT=1x3x640x640");
      const auto port = std::ranges::find(ports, assignment.substr(0, equals), &PortInfo::name);
      if (port == ports.end())
        throw usageError("the library has no such input")
            .withNote(printable(fmt::format("it has '{}'", fmt::join(namesOf(ports), "', '"))));
      addShape(dimensions, *port, assignment.substr(equals + 1));
    } catch (const Error &error) {
      throw error.within("--shape " + assignment);
    }
  }
  return dimensions;
}

} // namespace modelc
