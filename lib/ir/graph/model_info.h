// What a model's file says about itself. None of it changes what the model computes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace modelc {

struct ModelInfo {
  std::string producerName;
  std::string producerVersion;
  std::string graphName;
  std::string domain;
  std::string description;
  std::string graphDescription;
  std::optional<int64_t> version;
  /// ONNX's `metadata_props`. Of a repeated key, the last value counts.
  std::map<std::string, std::string> metadata;
};

} // namespace modelc
