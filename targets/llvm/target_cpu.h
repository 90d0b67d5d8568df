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
  /// LLVM's.
  std::string name;
  /// The features that were asked for on top of those of `name`, in a fixed order.
  std::vector<std::string> extensions;
  /// In LLVM's form ("+avx2,-avx512f"), on top of those that the name implies.
  std::string featureOverrides;
  /// All that it has, by LLVM's names.
  std::vector<std::string> features;

  bool has(std::string_view feature) const { return std::ranges::contains(features, feature); }
  bool isZen4() const;
  int pointerBytes() const { return hasOperatingSystem(architecture) ? 8 : 4; }
  /// The name and the extensions, as --cpu takes them: "x86-64-v3+avxvnni".
  std::string levelName() const;
};

/// An empty `triple` is this machine's. `level` is an LLVM name, "native", or "baseline" for one
/// that nearly every machine of the architecture can run; extensions may follow, each after a "+".
/// Unknown names are usage errors.
TargetCpu describeCpu(const std::string &triple, const std::string &level);

/// What schedules need to know about it.
Machine machineOf(const TargetCpu &cpu);

} // namespace modelc::llvmgen
