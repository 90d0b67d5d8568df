// Reads and writes the file in which `modelc tune` keeps the schedules that it has measured.
#pragma once

#include "support/files.h"

#include <map>

namespace modelc {

struct TunedKernel {
  /// The name of the candidate to build.
  std::string schedule;
  /// What the kernel does, for people.
  std::string description;
  /// The --threads that it was timed with; 0 for all.
  int64_t threads = 0;
  /// How many of the candidates have been measured, in the cost model's order.
  int64_t tried = 0;
};

/// The schedules for one CPU level, or for one architecture of GPU.
struct TunedCpu {
  /// The CPU of the machine that timed them; for a GPU, "gpu" or `simulatedGpu`.
  std::string measuredOn;
  /// By key.
  std::map<std::string, TunedKernel> kernels;
};

inline constexpr const char *simulatedGpu = "simulator";

/// By the name of the level or the architecture.
using TuningFile = std::map<std::string, TunedCpu>;

inline bool isGpu(std::string_view name) { return name.starts_with("sm_"); }

/// A file that is missing, damaged or of a later format is a usage error.
TuningFile readTuningFile(const Path &file);

/// For a machine that is about to add to `cpu`. The file may be missing or empty, but it is refused
/// if another kind of machine has measured that CPU.
TuningFile readForUpdate(const Path &file, const std::string &cpu, const std::string &machine);

/// Replaces the file atomically with one that has these kernels as well. All else in it stays, even
/// what another process has added meanwhile.
void updateTuningFile(const Path &file, const std::string &cpu, const TunedCpu &tuned);

} // namespace modelc
