// Reads the weights that an ONNX model keeps in separate files.
#pragma once

#include "ir/tensor/tensor.h"
#include "support/files.h"

#include <functional>
#include <map>

namespace modelc {

/// Maps each file once. A model may come from anyone, so it can name only files in its own folder.
class ExternalData {
public:
  ExternalData(Path modelFile, std::function<void(const Path &)> onFile)
      : modelFile(std::move(modelFile)), onFile(std::move(onFile)) {}

  /// The tensor at the place given by a TensorProto's keys: location, offset and length.
  Tensor read(DType type, const Extents &extents, const std::map<std::string, std::string> &keys);

private:
  Path resolve(const std::string &location) const;

  Path modelFile;
  /// May be empty.
  std::function<void(const Path &)> onFile;
  std::map<std::string, std::shared_ptr<const MappedFile>> files;
};

} // namespace modelc
