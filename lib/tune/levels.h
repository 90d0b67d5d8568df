// Matches the CPUs of a tuning file, and this machine, with the CPU levels of a library.
#pragma once

#include "driver/compile.h"
#include "tune/tuning_file.h"

namespace modelc {

/// For each level, the name of the file's CPU that serves it, if any. That is the one of the same
/// name. Failing that, it is one with the same vectors, measured on a machine that takes this
/// level, unless the level is meant for another model of CPU.
std::vector<std::optional<std::string>> matchLevels(const TuningFile &file,
                                                    const llvmgen::CpuLevels &levels);

/// The number of the level that this machine runs. It is an error if there is none.
size_t levelOfThisMachine(const llvmgen::CpuLevels &levels);

/// The architecture that a CUDA build is tiled for, and that its schedules are filed under:
/// "sm_90".
std::string gpuToTuneFor(const CompileOptions &options);

} // namespace modelc
