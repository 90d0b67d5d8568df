#include "runner/test_case.h"

#include "support/text.h"

#include <nlohmann/json.hpp>

#include <map>
#include <ranges>

namespace modelc {

std::vector<Path> dataSetsIn(const Path &folder) {
  constexpr std::string_view prefix = "test_data_set_";
  std::error_code unreadable; // Reading the folder as a data set reports it.
  if (exists(folder / "input_0.pb", unreadable) || exists(folder / "output_0.pb", unreadable))
    return {};
  std::multimap<int64_t, Path> byNumber;
  for (const auto &entry : std::filesystem::directory_iterator(folder, unreadable))
    if (const std::string name = entry.path().filename(); name.starts_with(prefix))
      if (const std::optional<int64_t> number = parseInteger(name.substr(prefix.size())))
        byNumber.emplace(*number, entry.path());
  const auto folders = byNumber | std::views::values;
  return {folders.begin(), folders.end()};
}

Tolerance toleranceOfCase(const Path &folder) {
  // Those of onnx.backend.test.
  constexpr double defaultRtol = 1e-3, defaultAtol = 1e-7;
  const Path file = folder / "data.json";
  if (!exists(file))
    return {};
  const auto json = nlohmann::json::parse(readFile(file, ErrorKind::Usage), nullptr, false);
  if (!json.is_object())
    throw usageError("{}: this is not a JSON object", file.string());
  if (!json.contains("rtol") && !json.contains("atol"))
    return {};
  const auto field = [&](const char *name, double absent) {
    const nlohmann::json value = json.value(name, nlohmann::json(absent));
    if (!value.is_number() || value < 0)
      throw usageError("{}: '{}' must be a number, 0 or more", file.string(), name);
    return value.get<double>();
  };
  return {.rtol = field("rtol", defaultRtol), .atol = field("atol", defaultAtol)};
}

} // namespace modelc
