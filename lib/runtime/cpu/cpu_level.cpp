#include "runtime/cpu/cpu_level.h"

#include "runtime/core/program.h"
#include "runtime/cpu/cpu_features.h"

namespace modelc::runtime {
namespace {

Status findLevel(const char *name, int64_t &level, ModelcError *error) {
  Text names;
  for (level = 0; level < modelcProgram.cpuLevelCount; ++level) {
    if (wordOf(name) == modelcProgram.cpuLevels[level].name)
      return MODELC_OK;
    names.append("{}{}", level == 0 ? "" : ", ", modelcProgram.cpuLevels[level].name);
  }
  return fail(error, MODELC_INVALID_ARGUMENT, "the library has no CPU level '{}'; it has {}", name,
              names.get());
}

} // namespace

Status chooseCpuLevel(const char *forced, int64_t &level, ModelcError *error) {
  CpuFeatures cpu;
  const auto missing = [&] { return cpu.missingFrom(modelcProgram.cpuLevels[level].features); };
  if (forced) {
    MODELC_TRY(findLevel(forced, level, error));
    return *missing().get()
               ? fail(error, MODELC_UNSUPPORTED_CPU,
                      "this CPU cannot run the level '{}': it lacks {}", forced, missing().get())
               : MODELC_OK;
  }
  for (level = modelcProgram.cpuLevelCount - 1; *missing().get(); --level)
    if (level == 0)
      return fail(error, MODELC_UNSUPPORTED_CPU,
                  "the library was compiled for the CPU '{}'{}, but this one lacks {}; compile it "
                  "again with a --cpu that this machine supports",
                  modelcProgram.cpuLevels[0].name,
                  modelcProgram.cpuLevelCount > 1 ? " and better ones" : "", missing().get());
  return MODELC_OK;
}

} // namespace modelc::runtime
