#include "plan/report/json_text.h"

#include "support/text.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

namespace modelc {
namespace {

using Json = nlohmann::json;

constexpr size_t longestFormula = 60;

std::string formulaText(const Json &formula, std::string_view unit) {
  const std::string text = plainText(formula);
  return text.size() > longestFormula ? "by a formula in the JSON"
                                      : fmt::format("{} {}", text, unit);
}

} // namespace

std::string plainText(const Json &json) {
  return json.is_string() ? printable(json.get<std::string>()) : json.dump();
}

std::string shortened(std::string line, size_t longest) {
  if (line.size() <= longest)
    return line;
  while (longest > 0 && (line[longest] & 0xc0) == 0x80)
    --longest;
  return line.replace(longest, std::string::npos, "...");
}

std::string listText(const Json &list, std::string_view separator) {
  std::vector<std::string> items;
  for (const Json &item : list)
    items.push_back(plainText(item));
  return fmt::format("{}", fmt::join(items, separator));
}

std::string bytesText(const Json &quantity) {
  return quantity.is_number() ? formatBytes(quantity.get<int64_t>())
                              : formulaText(quantity, "bytes");
}

std::string flopsText(const Json &quantity) {
  if (!quantity.is_number())
    return formulaText(quantity, "FLOPs");
  std::string text = formatBytes(quantity.get<int64_t>());
  return text.replace(text.size() - 1, 1, "FLOPs");
}

std::string repeatsText(const Json &kernel) {
  const std::string count = plainText(kernel["repeats"]);
  if (count.contains('#')) // Only the run can tell.
    return "in a loop or a branch";
  return count == "1" ? "" : fmt::format("repeated {} times", count);
}

std::string typeText(const Json &tensor) {
  Json shape = tensor["shape"];
  for (Json &extent : shape)
    if (plainText(extent).size() > longestFormula)
      extent = "?";
  return fmt::format("{}[{}]", plainText(tensor["dtype"]), listText(shape, ","));
}

} // namespace modelc
