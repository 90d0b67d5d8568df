// The CPUs that one library has code for, of which the runtime takes the best that it can run.
#pragma once

#include "llvm/target_cpu.h"

#include <optional>

namespace modelc::llvmgen {

/// The best last.
using CpuLevels = std::vector<TargetCpu>;

/// `list` has commas between its levels. Each is one that describeCpu() takes, or "portable" for
/// all that are worth having.
CpuLevels describeLevels(const std::string &triple, const std::string &list);

/// A CPU whose code runs wherever that of any of the levels does.
TargetCpu commonCpu(const CpuLevels &levels);

/// The number of the level that a library would take on this CPU, if it can run any.
std::optional<size_t> levelTakenBy(const TargetCpu &cpu, const CpuLevels &levels);

/// Whether `level` is `base` with more extensions.
bool extends(const TargetCpu &level, const TargetCpu &base);

} // namespace modelc::llvmgen
