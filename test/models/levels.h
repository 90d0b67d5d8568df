// Lets a test run a library at each of its CPU levels.
#pragma once

#include "runner/compiled_library.h"

namespace modelc::test {

/// Those that this machine can run. For a library that uses the GPU, only the best: each run of it
/// takes the simulator's time.
inline std::vector<std::string> levelsToRun(const CompiledLibrary &library) {
  if (library.usesGpu())
    return {library.bestCpuLevel().value()};
  std::vector<std::string> levels = library.cpuLevels();
  std::erase_if(levels, [&](const std::string &level) {
    const ModelcModelOptions options{.size = sizeof options, .cpu_level = level.c_str()};
    ModelcModel *model = nullptr;
    const ModelcStatus status = library.api().create_model(&options, &model, nullptr);
    library.api().release_model(model);
    return status == MODELC_UNSUPPORTED_CPU;
  });
  invariant(!levels.empty(), "this machine can run none of the library's CPU levels");
  return levels;
}

} // namespace modelc::test
