// Finds a model's weights in host memory: inside the library, or mapped from its weights file.
#pragma once

#include "runtime/core/basics.h"
#include "runtime/core/program.h"
#include "runtime/core/status.h"

namespace modelc::runtime {

class Weights : Immovable {
public:
  ~Weights();

  /// `path` may be null, for the file beside the library.
  Status open(const char *path, ModelcError *error);
  const void *of(Device device) const { return starts[device]; }

private:
  Status map(const char *path, ModelcError *error);

  const void *starts[2] = {};
  void *mapping = nullptr;
  int64_t mappedBytes = 0;
};

} // namespace modelc::runtime
