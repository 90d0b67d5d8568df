// The work of each kernel in a graph JSON, at given values of the dynamic dimensions.
#pragma once

#include "plan/report/formula_value.h"

#include <vector>

namespace modelc {

/// The amounts are those of one launch, and are missing if only a run can tell.
struct KernelWork {
  /// False if the guards rule out every variant.
  bool runs = true;
  bool isOnGpu = false;
  std::optional<double> flops;
  std::optional<double> bytes;
  /// Those of `bytes` that are weights.
  double weightBytes = 0;

  /// Whether `flops` counts multiplications and additions. Elsewhere an exponential counts as one.
  bool isProduct = false;
  /// The instructions that multiply: "fp32" for the plain ones, or a type of tensor cores. Empty if
  /// they are others, or not known.
  std::string arithmetic;
  /// Whether `bytes` is far more than it reads and writes.
  bool touchesOnlyPart = false;
};

/// Of an entry of `kernels`.
bool isOnGpu(const nlohmann::json &entry, const nlohmann::json &graph);

/// The function of the entry's last variant that runs at a CPU level. Nothing if none does.
std::optional<std::string> functionAt(const std::optional<std::string> &level,
                                      const nlohmann::json &entry);

/// One for each entry of `kernels`. With no level, all variants count.
std::vector<KernelWork> workOfKernels(const nlohmann::json &graph, const DimensionValues &given,
                                      const std::optional<std::string> &cpuLevel);

} // namespace modelc
