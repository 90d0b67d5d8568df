// The CPU that host code is generated for, as LLVM knows it.
#pragma once

#include "machine/machine.h"
#include "runtime/objects.h"

#include <algorithm>
#include <string>
#include <vector>

namespace modelc::llvmgen {

struct TargetCpu {
  Architecture architecture = Architecture::X86_64;
  std::string triple;
  std::string name;
  /// In LLVM's form ("+avx2,-avx512f"), on top of those that the name implies.
  std::string featureOverrides;
  /// All that it has, by LLVM's names.
  std::vector<std::string> features;

  bool has(std::string_view feature) const { return std::ranges::contains(features, feature); }
};

/// An empty `triple` is this machine's. `name` is an LLVM name, "native", or "baseline" for one
/// that nearly every machine of the architecture can run. Unknown names are usage errors.
TargetCpu describeCpu(const std::string &triple, const std::string &name);

/// What schedules need to know about it.
Machine machineOf(const TargetCpu &cpu);

} // namespace modelc::llvmgen
