#include "llvm/target_cpu.h"

#include "llvm/emit/dot_instructions.h"
#include "llvm/llvm_target.h"
#include "runtime/cpu/feature_tables.h"
#include "support/text.h"

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <array>
#include <span>

namespace modelc::llvmgen {
namespace {

/// How much of the second-level cache a kernel counts on: half of the smallest common size.
constexpr int64_t localCacheBytes = 256 << 10;

/// What may follow a CPU's name. Each matters only to dot instructions or to prefetching, so a
/// kernel that has neither is as good without it.
constexpr std::array x86Extensions{"avxvnni", "avx512vnni", "avx512bf16", runtime::x86::zen4};
constexpr std::array aarch64Extensions{"dotprod", "i8mm", "bf16"};

constexpr bool areDetected(std::span<const char *const> names, const auto &table) {
  return std::ranges::all_of(names, [&](std::string_view name) {
    return std::ranges::any_of(table, [&](const auto &feature) { return name == feature.name; });
  });
}
static_assert(areDetected(x86Extensions, runtime::x86::features) &&
                  areDetected(aarch64Extensions, runtime::aarch64::features),
              "the runtime takes every CPU to have a feature that it cannot detect");

/// Those that follow the name in `level`.
std::vector<std::string> extensionsIn(const std::string &level, Architecture architecture) {
  using Names = std::span<const char *const>;
  const Names known =
      architecture == Architecture::X86_64 ? Names(x86Extensions) : Names(aarch64Extensions);
  const std::vector<std::string> parts = split(level, '+');
  for (size_t i = 1; i < parts.size(); ++i)
    if (!llvm::is_contained(known, parts[i]))
      throw usageError("--cpu: '{}' has the unknown extension '{}'", level, parts[i])
          .withNote(fmt::format("the extensions are {}", fmt::join(known, ", ")));
  std::vector<std::string> extensions(known.begin(), known.end());
  std::erase_if(extensions, [&](const auto &name) { return !llvm::is_contained(parts, name); });
  return extensions;
}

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

/// Ice Lake, Zen 3 and Zen 5 stream fastest with every line fetched into the first level. That
/// costs Zen 4 a quarter of its bandwidth, so it leaves more to the hardware.
Prefetching prefetchingOf(const TargetCpu &cpu) {
  return cpu.isZen4() ? Prefetching::everyOtherLine() : Prefetching::everyLine();
}

} // namespace

bool TargetCpu::isZen4() const { return name == "znver4" || has(runtime::x86::zen4); }

std::string TargetCpu::levelName() const {
  return fmt::format("{}{}{}", name, extensions.empty() ? "" : "+", fmt::join(extensions, "+"));
}

TargetCpu describeCpu(const std::string &tripleName, const std::string &level) {
  const std::string name = level.substr(0, level.find('+'));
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
  cpu.extensions = extensionsIn(level, cpu.architecture);
  for (const std::string &extension : cpu.extensions)
    if (extension == runtime::x86::zen4)
      cpu.features.push_back(extension);
    else
      cpu.featureOverrides += (cpu.featureOverrides.empty() ? "+" : ",+") + extension;

  const auto describe = [&](const std::string &model, const std::string &overrides) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        findTarget(cpu.triple).createMCSubtargetInfo(llvm::Triple(cpu.triple), model, overrides));
  };
  const auto unknown = [&] {
    return usageError("'{}' is not a CPU of {}", name, cpu.triple)
        .withNote(
            fmt::format("try {}portable, {}", triple.getArch() == here.getArch() ? "native, " : "",
                        isX86 ? "x86-64-v2, x86-64-v3 or x86-64-v4" : "generic or neoverse-n1"));
  };
  if (name.empty() || !describe("", "")->isCPUStringValid(cpu.name))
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
