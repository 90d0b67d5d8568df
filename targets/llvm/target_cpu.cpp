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
/// It brings fused multiply-adds. An engine that lacks it refuses the whole module.
constexpr std::array wasmExtensions{"relaxed-simd"};

constexpr bool areDetected(std::span<const char *const> names, const auto &table) {
  return std::ranges::all_of(names, [&](std::string_view name) {
    return std::ranges::any_of(table, [&](const auto &feature) { return name == feature.name; });
  });
}
static_assert(areDetected(x86Extensions, runtime::x86::features) &&
                  areDetected(aarch64Extensions, runtime::aarch64::features),
              "the runtime takes every CPU to have a feature that it cannot detect");

using Names = std::span<const char *const>;

/// What modelc knows of an architecture beside what LLVM does.
struct Family {
  Architecture architecture;
  const char *triple;
  /// The CPU that "baseline" stands for, and the features that all have on top of LLVM's.
  const char *baseline;
  const char *featureOverrides;
  Names extensions;
  /// For messages. Without an operating system there are no others.
  std::vector<std::string> someCpus;
};

Family familyOf(const llvm::Triple &triple) {
  using llvm::Triple;
  const bool hasGlibc = triple.isOSLinux() && !triple.isMusl();
  const bool isBare = triple.getOS() == Triple::UnknownOS;
  if (hasGlibc && triple.getArch() == Triple::x86_64)
    return {Architecture::X86_64, "x86_64-unknown-linux-gnu",
            "x86-64-v2",          "",
            x86Extensions,        {"x86-64-v2", "x86-64-v3", "x86-64-v4"}};
  if (hasGlibc && triple.getArch() == Triple::aarch64)
    return {Architecture::AArch64, "aarch64-unknown-linux-gnu", "generic", "",
            aarch64Extensions,     {"generic", "neoverse-n1"}};
  if (isBare && triple.getArch() == Triple::wasm32)
    return {Architecture::Wasm32, "wasm32-unknown-unknown", "generic",
            "+simd128",           wasmExtensions,           {"generic"}};
  if (isBare && (triple.getArch() == Triple::thumb || triple.getArch() == Triple::arm) &&
      triple.getSubArch() == Triple::ARMSubArch_v7em && triple.getEnvironment() == Triple::EABIHF)
    return {Architecture::Thumb,       "thumbv7em-unknown-none-eabihf", "cortex-m4", "", {},
            {"cortex-m4", "cortex-m7"}};
  throw usageError("cannot compile for '{}'", triple.str())
      .withNote("the triples are x86_64-linux-gnu, aarch64-linux-gnu, wasm32 and "
                "thumbv7em-none-eabihf");
}

/// Those that follow the name in `level`.
std::vector<std::string> extensionsIn(const std::string &level, Names known) {
  const std::vector<std::string> parts = split(level, '+');
  for (size_t i = 1; i < parts.size(); ++i)
    if (!llvm::is_contained(known, parts[i]))
      throw usageError("--cpu: '{}' has the unknown extension '{}'", level, parts[i])
          .withNote(known.empty() ? "this triple has none"
                                  : fmt::format("the extensions are {}", fmt::join(known, ", ")));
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
  if (cpu.architecture == Architecture::Wasm32)
    return VectorUnit::wasm();
  if (cpu.architecture == Architecture::Thumb)
    return VectorUnit::scalar();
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
  const Family family = familyOf(triple);

  TargetCpu cpu{.architecture = family.architecture,
                .triple = family.triple,
                .name = name,
                .featureOverrides = family.featureOverrides};
  if (name == "baseline") {
    cpu.name = family.baseline;
  } else if (name == "native") {
    if (triple.getArch() != here.getArch())
      throw usageError("--cpu=native means this machine's CPU, which is not one for {}",
                       tripleName);
    cpu.name = llvm::sys::getHostCPUName().str();
    cpu.featureOverrides = nativeFeatures();
  }
  cpu.extensions = extensionsIn(level, family.extensions);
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
        .withNote(fmt::format("try {}{}{}", triple.getArch() == here.getArch() ? "native, " : "",
                              hasOperatingSystem(cpu.architecture) ? "portable, " : "",
                              fmt::join(family.someCpus, ", ")));
  };
  if (name.empty() || !describe("", "")->isCPUStringValid(cpu.name) ||
      (!hasOperatingSystem(cpu.architecture) && !llvm::is_contained(family.someCpus, cpu.name)))
    throw unknown();
  for (const auto &feature :
       describe(cpu.name, cpu.featureOverrides)->getEnabledProcessorFeatures())
    cpu.features.emplace_back(feature.Key);
  if (cpu.architecture == Architecture::X86_64 && !cpu.has("64bit"))
    throw unknown();
  return cpu;
}

Machine machineOf(const TargetCpu &cpu) {
  return {.vectors = vectorUnitOf(cpu),
          .caches = {.localBytes = localCacheBytes, .prefetching = prefetchingOf(cpu)},
          .dots = dotInstructionsOf(cpu)};
}

} // namespace modelc::llvmgen
