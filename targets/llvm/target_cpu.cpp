#include "llvm/target_cpu.h"

#include "llvm/llvm_target.h"

#include <fmt/ranges.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

namespace modelc::llvmgen {
namespace {

std::string nativeFeatures() {
  std::vector<std::string> features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  std::ranges::sort(features);
  return fmt::format("{}", fmt::join(features, ","));
}

VectorUnit vectorUnitOf(const TargetCpu &machine) {
  if (machine.architecture == Architecture::AArch64)
    return VectorUnit::neon();
  if (machine.has("avx512f") && machine.has("avx512vl"))
    return VectorUnit::avx512();
  return machine.has("avx") ? VectorUnit::avx2() : VectorUnit::sse();
}

} // namespace

TargetCpu describeCpu(const std::string &tripleName, const std::string &cpu) {
  const llvm::Triple here(llvm::sys::getProcessTriple());
  const llvm::Triple triple =
      tripleName.empty() ? here : llvm::Triple(llvm::Triple::normalize(tripleName));
  const bool isX86 = triple.getArch() == llvm::Triple::x86_64;
  if (!triple.isOSLinux() || triple.isMusl() ||
      !(isX86 || triple.getArch() == llvm::Triple::aarch64))
    throw usageError("cannot compile for '{}'", triple.str())
        .withNote("the triples are x86_64-linux-gnu and aarch64-linux-gnu");

  TargetCpu machine{.architecture = isX86 ? Architecture::X86_64 : Architecture::AArch64,
                    .triple = isX86 ? "x86_64-unknown-linux-gnu" : "aarch64-unknown-linux-gnu",
                    .cpu = cpu};
  if (cpu == "baseline") {
    machine.cpu = isX86 ? "x86-64-v2" : "generic";
  } else if (cpu == "native") {
    if (triple.getArch() != here.getArch())
      throw usageError("--cpu=native means this machine's CPU, which is not one for {}",
                       tripleName);
    machine.cpu = llvm::sys::getHostCPUName().str();
    machine.featureOverrides = nativeFeatures();
  }

  const auto describe = [&](const std::string &name, const std::string &overrides) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        findTarget(machine.triple)
            .createMCSubtargetInfo(llvm::Triple(machine.triple), name, overrides));
  };
  const auto unknown = [&] {
    return usageError("'{}' is not a CPU of {}", cpu, machine.triple)
        .withNote(
            fmt::format("try {}{}", triple.getArch() == here.getArch() ? "native, " : "",
                        isX86 ? "x86-64-v2, x86-64-v3 or x86-64-v4" : "generic or neoverse-n1"));
  };
  if (!describe("", "")->isCPUStringValid(machine.cpu))
    throw unknown();
  for (const auto &feature :
       describe(machine.cpu, machine.featureOverrides)->getEnabledProcessorFeatures())
    machine.features.emplace_back(feature.Key);
  if (isX86 && !machine.has("64bit"))
    throw unknown();
  machine.vectors = vectorUnitOf(machine);
  return machine;
}

} // namespace modelc::llvmgen
