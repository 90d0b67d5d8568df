#include "plan/report/provenance_text.h"

#include "plan/report/json_text.h"
#include "support/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace modelc {
namespace {

using Json = nlohmann::json;

/// A value may be a whole vocabulary. The JSON has all of it.
constexpr size_t longestValue = 80;

std::string line(std::string_view label, const std::string &value) {
  return value.empty() ? "" : fmt::format("{:<9} {}\n", label, value);
}

std::string brief(const Json &text) { return shortened(plainText(text), longestValue); }

} // namespace

std::string describeProvenance(std::string_view graphJson) {
  const Json graph = Json::parse(graphJson);
  if (!graph.contains("model"))
    return "";
  const Json &provenance = graph["provenance"], &model = graph["model"];
  const std::string producerVersion = brief(model["producer_version"]);
  const Json &hash = provenance["model_sha256"];
  return line("compiler", "modelc " + plainText(provenance["version"])) +
         line("options", listText(provenance["options"], " ")) +
         line("model", hash.is_null() ? "" : "sha256:" + plainText(hash)) +
         line("version", model["version"].is_null() ? "" : plainText(model["version"])) +
         line("producer", brief(model["producer_name"]) + (producerVersion.empty() ? "" : " ") +
                              producerVersion) +
         line("domain", brief(model["domain"])) + line("about", brief(model["description"])) +
         describeMetadata(graph["metadata"]);
}

std::string describeMetadata(const std::map<std::string, std::string> &metadata) {
  std::string text;
  for (const auto &[key, value] : metadata)
    text += line("metadata", fmt::format("{}: {}", brief(key), brief(value)));
  return text;
}

} // namespace modelc
