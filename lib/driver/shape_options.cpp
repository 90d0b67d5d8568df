#include "driver/shape_options.h"

#include "support/text.h"

namespace modelc {
namespace {

Interval parseRange(std::string_view option, const std::string &whole, std::string_view text) {
  const size_t dots = text.find("..");
  const std::optional<int64_t> min = parseInteger(text.substr(0, dots));
  const std::optional<int64_t> max =
      dots == std::string_view::npos ? min : parseInteger(text.substr(dots + 2));
  if (!min || !max || *min < 0 || *max >= Interval::limit)
    throw usageError("{} {}: '{}' is not an extent", option, whole, text)
        .withNote("write a whole number N, or a range MIN..MAX");
  if (*min > *max)
    throw usageError("{} {}: the range {} is empty", option, whole, text);
  return {*min, *max};
}

} // namespace

std::pair<std::string, std::string>
splitAssignment(std::string_view option, const std::string &text, std::string_view form) {
  const size_t sign = text.rfind('=');
  if (sign == 0 || sign == std::string::npos)
    throw usageError("{} {}: expected {}", option, text, form);
  return {text.substr(0, sign), text.substr(sign + 1)};
}

ImportOptions parseShapeOptions(const std::vector<std::string> &dimensions,
                                const std::vector<std::string> &shapes) {
  ImportOptions options;
  for (const std::string &text : dimensions) {
    const auto [name, range] = splitAssignment("--dim", text, "NAME=N or NAME=MIN..MAX");
    if (!options.dimensions.emplace(name, parseRange("--dim", text, range)).second)
      throw usageError("--dim names '{}' twice", name);
  }
  for (const std::string &text : shapes) {
    const auto [name, extents] = splitAssignment("--shape", text, "INPUT=1x3x224x224");
    std::vector<std::optional<Interval>> shape;
    for (const std::string &extent : split(extents, 'x'))
      shape.push_back(extent == "?" ? std::nullopt
                                    : std::optional(parseRange("--shape", text, extent)));
    if (!options.shapes.emplace(name, std::move(shape)).second)
      throw usageError("--shape names '{}' twice", name);
  }
  return options;
}

std::map<std::string, int64_t> parseTypicalValues(const std::vector<std::string> &assignments) {
  std::map<std::string, int64_t> values;
  for (const std::string &text : assignments) {
    const auto [name, number] = splitAssignment("--typical", text, "NAME=N");
    const std::optional<int64_t> value = parseInteger(number);
    if (!value || *value < 1 || *value > largestExtent)
      throw usageError("--typical {}: '{}' is not a whole number from 1 to {}", text, number,
                       largestExtent);
    if (!values.emplace(name, *value).second)
      throw usageError("--typical names '{}' twice", name);
  }
  return values;
}

} // namespace modelc
