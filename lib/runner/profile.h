// Times each kernel of a compiled model separately, for `modelc bench`.
#pragma once

#include "plan/report/kernel_work.h"
#include "runner/compiled_model.h"
#include "runner/peaks.h"

namespace modelc {

/// The time that one entry of the graph JSON's `kernels` takes in a run.
struct KernelProfile {
  std::string name;
  std::vector<std::string> nodes;
  std::vector<std::string> ops;
  KernelWork work;
  /// More than 1 inside a loop.
  int64_t calls = 0;
  /// Of all those calls together: the median over the runs.
  double milliseconds = 0;
  /// Whether that includes a copy between devices, which comes before it.
  bool includesCopy = false;
};

struct Profile {
  /// In order of execution.
  std::vector<KernelProfile> kernels;
  double weightsBytes = 0;
  /// Of each device that runs a kernel.
  std::optional<Peaks> cpuPeaks;
  std::optional<Peaks> gpuPeaks;
};

/// Observes runs for about `seconds`, and then finds the peaks.
Profile profileKernels(CompiledModel &model, const CompiledModel::Binding &binding,
                       const DimensionValues &dimensions, double seconds);

} // namespace modelc
