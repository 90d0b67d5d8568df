// Checks on the memory that a caller hands to a run.
#pragma once

#include "runtime/core/program.h"
#include "runtime/core/status.h"

namespace modelc::runtime {

struct Buffer {
  char *data;
  int64_t bytes;
  Device device;
  /// Whether it is on the host, and the GPU can reach it directly.
  bool isPinned = false;
};

/// Stands for the GPU's ordinal in a model that uses none.
inline constexpr int64_t noGpu = -1;

/// Finds the memory of `port`'s tensor, whose shape has been checked and takes `bytes`.
Status locateBuffer(int64_t port, const DLTensor &tensor, int64_t bytes, int64_t gpu,
                    Buffer &buffer, ModelcError *error);

/// `ports` holds every port's buffer.
Status checkOutputsAreSeparate(const Buffer *ports, ModelcError *error);
Status checkWorkspace(const Buffer &workspace, int64_t neededBytes, const Buffer *ports,
                      ModelcError *error);

} // namespace modelc::runtime
