// Recognizes the files that people mistake for a model, a tensor or a library.
#pragma once

#include <optional>
#include <string_view>

namespace modelc {

struct FileFormat {
  /// "a gzip archive".
  std::string_view description;
  /// For a format that only wraps or stands for another file: how to get that file.
  std::string_view unwrapping;
  /// For a format of models or weights: how to get an ONNX model instead.
  std::string_view conversion;
  /// Whether `compile` writes such files, though modelc cannot load them.
  bool isOtherLibrary = false;
};

/// Goes by the first bytes, so it is for a file that has already been refused. Nothing for a binary
/// ONNX model or TensorProto, whole or not.
std::optional<FileFormat> recognizeFormat(std::string_view contents);

} // namespace modelc
