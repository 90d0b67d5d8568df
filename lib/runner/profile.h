// Times each kernel of a compiled model separately, for `modelc bench`.
#pragma once

#include "runner/compiled_model.h"

namespace modelc {

/// The time that one entry of the graph JSON's `kernels` takes in a run.
struct KernelProfile {
  std::string name;
  std::vector<std::string> nodes;
  std::vector<std::string> ops;
  /// More than 1 inside a loop.
  int64_t calls = 0;
  /// Of all those calls together: the median over the runs.
  double milliseconds = 0;
  std::optional<double> gigaflopsPerSecond;
  std::optional<double> gigabytesPerSecond;
};

/// Observes runs for about `seconds`. A copy's time counts towards the kernel after it.
std::vector<KernelProfile> profileKernels(CompiledModel &model,
                                          const CompiledModel::Binding &binding,
                                          const DimensionValues &given, double seconds);

} // namespace modelc
