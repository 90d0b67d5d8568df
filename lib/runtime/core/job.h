// What a context hands to a thread pool: one call of a kernel, whose tasks the pool shares out.
#pragma once

#include "runtime/core/program.h"

namespace modelc::runtime {

struct Job {
  HostKernel kernel;
  const int64_t *arguments;
  /// Thread `i` gets the block at `scratch + i * scratchStride`.
  char *scratch;
  int64_t scratchStride;
};

} // namespace modelc::runtime
