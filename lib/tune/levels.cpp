#include "tune/levels.h"

#include <fmt/ranges.h>

#include <ranges>

namespace modelc {
namespace {

using llvmgen::TargetCpu;

/// Nothing for a CPU of another architecture, or one that only a later LLVM knows.
std::optional<TargetCpu> describeLike(const TargetCpu &level, const std::string &name) try {
  return llvmgen::describeCpu(level.triple, name);
} catch (const Error &) {
  return std::nullopt;
}

bool canStandIn(const std::string &name, const TunedCpu &tuned, const llvmgen::CpuLevels &levels,
                size_t number) {
  const TargetCpu &level = levels[number];
  const bool isGeneric = level.name == "generic" || level.name.starts_with("x86-64");
  const auto cpu = describeLike(level, name), machine = describeLike(level, tuned.measuredOn);
  return (isGeneric || level.name == tuned.measuredOn) && cpu && machine &&
         llvmgen::levelTakenBy(*machine, levels) == number &&
         llvmgen::machineOf(*cpu).vectors.bytes == llvmgen::machineOf(level).vectors.bytes;
}

std::optional<std::string> match(const TuningFile &file, const llvmgen::CpuLevels &levels,
                                 size_t number) {
  if (file.contains(levels[number].levelName()))
    return levels[number].levelName();
  for (const auto &[name, tuned] : file)
    if (!isGpu(name) && canStandIn(name, tuned, levels, number))
      return name;
  return std::nullopt;
}

} // namespace

std::vector<std::optional<std::string>> matchLevels(const TuningFile &file,
                                                    const llvmgen::CpuLevels &levels) {
  std::vector<std::optional<std::string>> names;
  names.reserve(levels.size());
  for (size_t number = 0; number < levels.size(); ++number)
    names.push_back(match(file, levels, number));
  return names;
}

std::string gpuToTuneFor(const CompileOptions &options) {
  return fmt::format("sm_{}", cuda::architecturesFor(options.nvcc, options.precision).back());
}

size_t levelOfThisMachine(const llvmgen::CpuLevels &levels) {
  const TargetCpu machine = llvmgen::describeCpu("", "native");
  if (const std::optional<size_t> number = llvmgen::levelTakenBy(machine, levels))
    return *number;
  throw environmentError(
      "this machine ({}) cannot run code for {}, and so cannot time it", machine.name,
      machine.architecture != levels.front().architecture
          ? levels.front().triple
          : fmt::to_string(fmt::join(levels | std::views::transform(&TargetCpu::levelName), ", ")))
      .withNote("tune on a machine of that kind, and bring its file here for 'compile --tuning'");
}

} // namespace modelc
