#pragma once

#include "runtime/objects.h"

#include <algorithm>
#include <string>
#include <vector>

namespace modelc::llvmgen {

/// What schedules need to know about a CPU.
struct VectorUnit {
  int bytes = 16;
  int registers = 16;

  int floatLanes() const { return bytes / 4; }

  static constexpr VectorUnit sse() { return {16, 16}; }
  static constexpr VectorUnit avx2() { return {32, 16}; }
  static constexpr VectorUnit avx512() { return {64, 32}; }
  static constexpr VectorUnit neon() { return {16, 32}; }
};

/// The CPU that a library is built for.
struct TargetCpu {
  Architecture architecture = Architecture::X86_64;
  std::string triple;
  std::string cpu;
  /// In LLVM's form ("+avx2,-avx512f"), on top of those that `cpu` implies.
  std::string featureOverrides;
  /// All that it has, by LLVM's names.
  std::vector<std::string> features;
  VectorUnit vectors;

  bool has(std::string_view feature) const { return std::ranges::contains(features, feature); }
};

/// An empty `triple` is this machine's. `cpu` is an LLVM name, "native", or "baseline" for one that
/// nearly every machine of the architecture can run. Unknown names are usage errors.
TargetCpu describeCpu(const std::string &triple, const std::string &cpu);

} // namespace modelc::llvmgen
