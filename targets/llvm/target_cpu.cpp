#include "llvm/target_cpu.h"

#include "llvm/emit/dot_instructions.h"
#include "llvm/llvm_target.h"

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

namespace modelc::llvmgen {
namespace {

/// How much of the second-level cache a kernel counts on: half of the smallest common size.
constexpr int64_t localCacheBytes = 256 << 10;

std::string nativeFeatures() {
  std::vector<std::string> features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  std::ranges::sort(features);
  return fmt::format("{}", fmt::join(features, ","));
}

VectorUnit vectorUnitOf(const TargetCpu &cpu) {
  if (cpu.architecture == Architecture::AArch64)
    return VectorUnit::neon();
  if (cpu.has("avx512f") && cpu.has("avx512vl"))
    return VectorUnit::avx512();
  return cpu.has("avx") ? VectorUnit::avx2() : VectorUnit::sse();
}

/// Ice Lake and Zen 5 stream fastest with every line fetched into the first level. That costs Zen 4
/// a quarter of its bandwidth, so it and its forerunners leave more to the hardware.
Prefetching prefetchingOf(const TargetCpu &cpu) {
  const bool isEarlyZen = llvm::is_contained({"znver1", "znver2", "znver3", "znver4"}, cpu.name);
  return isEarlyZen ? Prefetching::everyOtherLine() : Prefetching::everyLine();
}

} // namespace

TargetCpu describeCpu(const std::string &tripleName, const std::string &name) {
  const llvm::Triple here(llvm::sys::getProcessTriple());
  const llvm::Triple triple =
      tripleName.empty() ? here : llvm::Triple(llvm::Triple::normalize(tripleName));
  const bool isX86 = triple.getArch() == llvm::Triple::x86_64;
  if (!triple.isOSLinux() || triple.isMusl() ||
      !(isX86 || triple.getArch() == llvm::Triple::aarch64))
    throw usageError("cannot compile for '{}'", triple.str())
        .withNote("the triples are x86_64-linux-gnu and aarch64-linux-gnu");

  TargetCpu cpu{.architecture = isX86 ? Architecture::X86_64 : Architecture::AArch64,
                .triple = isX86 ? "x86_64-unknown-linux-gnu" : "aarch64-unknown-linux-gnu",
                .name = name};
  if (name == "baseline") {
    cpu.name = isX86 ? "x86-64-v2" : "generic";
  } else if (name == "native") {
    if (triple.getArch() != here.getArch())
      throw usageError("--cpu=native means this machine's CPU, which is not one for {}",
                       tripleName);
    cpu.name = llvm::sys::getHostCPUName().str();
    cpu.featureOverrides = nativeFeatures();
  }

  const auto describe = [&](const std::string &model, const std::string &overrides) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        findTarget(cpu.triple).createMCSubtargetInfo(llvm::Triple(cpu.triple), model, overrides));
  };
  const auto unknown = [&] {
    return usageError("'{}' is not a CPU of {}", name, cpu.triple)
        .withNote(
            fmt::format("try {}{}", triple.getArch() == here.getArch() ? "native, " : "",
                        isX86 ? "x86-64-v2, x86-64-v3 or x86-64-v4" : "generic or neoverse-n1"));
  };
  if (!describe("", "")->isCPUStringValid(cpu.name))
    throw unknown();
  for (const auto &feature :
       describe(cpu.name, cpu.featureOverrides)->getEnabledProcessorFeatures())
    cpu.features.emplace_back(feature.Key);
  if (isX86 && !cpu.has("64bit"))
    throw unknown();
  return cpu;
}

Machine machineOf(const TargetCpu &cpu) {
  return {.vectors = vectorUnitOf(cpu),
          .caches = {.localBytes = localCacheBytes, .prefetching = prefetchingOf(cpu)},
          .dots = dotInstructionsOf(cpu)};
}

} // namespace modelc::llvmgen
