#include "llvm/cpu_levels.h"

#include "kernel/level_set.h"
#include "runtime/cpu/feature_tables.h"
#include "support/error.h"
#include "support/text.h"

#include <algorithm>
#include <set>

namespace modelc::llvmgen {
namespace {

std::vector<std::string> portableLevels(Architecture architecture) {
  if (!hasOperatingSystem(architecture))
    return {"baseline"};
  if (architecture == Architecture::AArch64)
    return {"generic", "generic+dotprod", "generic+dotprod+i8mm+bf16"};
  return {"x86-64-v2",
          "x86-64-v3",
          "x86-64-v3+avxvnni",
          "x86-64-v4",
          "x86-64-v4+avx512vnni",
          "x86-64-v4+avx512vnni+avx512bf16",
          "x86-64-v4+avx512vnni+avx512bf16+zen4"};
}

/// What the runtime demands of a CPU before it takes this level. LLVM's other features are mostly
/// hints for its own tuning.
std::set<std::string_view> demandsOf(const TargetCpu &cpu) {
  std::set<std::string_view> names;
  const auto addFrom = [&](const auto &table) {
    for (const auto &feature : table)
      if (cpu.has(feature.name))
        names.insert(feature.name);
  };
  if (cpu.architecture == Architecture::X86_64)
    addFrom(runtime::x86::features);
  else if (cpu.architecture == Architecture::AArch64)
    addFrom(runtime::aarch64::features);
  return names;
}

/// Wider vectors win, and then more features. The name only keeps the typed order from mattering.
auto rankOf(const TargetCpu &cpu) {
  return std::tuple(machineOf(cpu).vectors.bytes, demandsOf(cpu).size(), cpu.levelName());
}

} // namespace

CpuLevels describeLevels(const std::string &triple, const std::string &list) {
  CpuLevels given;
  for (const std::string &item : split(list, ',')) {
    if (item.empty())
      throw usageError("--cpu: '{}' has an empty name", list);
    for (const std::string &name :
         item == "portable" ? portableLevels(describeCpu(triple, "baseline").architecture)
                            : std::vector{item})
      given.push_back(describeCpu(triple, name));
  }
  std::ranges::sort(given, {}, rankOf);

  CpuLevels levels;
  for (TargetCpu &level : given)
    if (!std::ranges::contains(levels, level.levelName(), &TargetCpu::levelName))
      levels.push_back(std::move(level));
  if (levels.size() > LevelSet::capacity)
    throw usageError("--cpu names {} levels, but a library holds at most {}", levels.size(),
                     LevelSet::capacity);
  if (levels.size() > 1 && !hasOperatingSystem(levels.front().architecture))
    throw usageError("--cpu names {} levels, but code for {} cannot choose among them",
                     levels.size(), triple)
        .withNote("compile once for each");
  return levels;
}

TargetCpu commonCpu(const CpuLevels &levels) {
  const TargetCpu &lowest = levels.front();
  const auto includesLowest = [&](const TargetCpu &level) {
    return std::ranges::includes(demandsOf(level), demandsOf(lowest));
  };
  if (std::ranges::all_of(levels, includesLowest))
    return lowest;
  return describeCpu(lowest.triple,
                     lowest.architecture == Architecture::X86_64 ? "x86-64" : "generic");
}

std::optional<size_t> levelTakenBy(const TargetCpu &cpu, const CpuLevels &levels) {
  std::set<std::string_view> features = demandsOf(cpu);
  if (cpu.isZen4())
    features.insert(runtime::x86::zen4);
  for (size_t number = levels.size(); number-- > 0;)
    if (levels[number].architecture == cpu.architecture &&
        std::ranges::includes(features, demandsOf(levels[number])))
      return number;
  return std::nullopt;
}

bool extends(const TargetCpu &level, const TargetCpu &base) {
  return level.name == base.name && level.extensions.size() > base.extensions.size() &&
         std::ranges::includes(demandsOf(level), demandsOf(base));
}

} // namespace modelc::llvmgen
