// Opening a model without an operating system: its weights are in memory, and it has one CPU level.
#include "runtime/core/weights.h"
#include "runtime/cpu/cpu_level.h"

namespace modelc::runtime {

// Linux has a file to unmap.
Weights::~Weights() {} // NOLINT(modernize-use-equals-default)

Status Weights::open(const char * /*path*/, ModelcError * /*error*/) {
  starts[Host] = modelcProgram.weights[Host];
  return MODELC_OK;
}

Status chooseCpuLevel(const char *forced, int64_t &level, ModelcError *error) {
  level = 0;
  const char *name = modelcProgram.cpuLevels[0].name;
  return !forced || wordOf(forced) == name
             ? MODELC_OK
             : fail(error, MODELC_INVALID_ARGUMENT, "the library has no CPU level '{}'; it has {}",
                    forced, name);
}

} // namespace modelc::runtime
