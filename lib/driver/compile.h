// The whole compiler: from a graph to a library and the files beside it.
#pragma once

#include "cuda/toolchain/nvcc.h"
#include "llvm/cpu_levels.h"
#include "partition/partition.h"
#include "plugin/plugins.h"

namespace modelc {

/// What --print-after takes beside the passes: the loop IR, and the plan with its memory.
inline constexpr const char *scheduleStage = "schedule";
inline constexpr const char *planStage = "plan";

enum class Target : uint8_t { Cpu, Cuda };
enum class WeightsPlace : uint8_t { BySize, Embedded, External };

struct CompileOptions {
  Target target = Target::Cpu;
  /// NAME.so, NAME.a or NAME.wasm. The other files go beside it.
  Path library;
  /// Plan, but generate no code and write no file.
  bool dryRun = false;

  Plugins plugins;
  std::vector<Pin> pins;
  Fallback fallback = Fallback::Allowed;
  bool forbidsHostWaits = false;
  std::set<std::string> disabledPasses;
  std::shared_ptr<PassLog> log = std::make_shared<PassLog>();

  /// Empty for the defaults; see describeLevels().
  std::string triple;
  std::string cpu;
  /// Schedules for these vectors whatever the CPU has. LLVM splits those that are too wide, so
  /// tests can run every schedule on any machine.
  std::optional<VectorUnit> vectors;
  /// Likewise for dot instructions, which are spelled out where the CPU lacks them.
  std::optional<std::vector<DotInstruction>> dots;
  cuda::NvccOptions nvcc;
  bool hasDependentLaunch = false;
  Precision precision = Precision::Fp32;
  /// Patterns of the nodes that are spared from it.
  std::vector<std::string> keptInFp32;
  /// For the target: the GPU, or else each CPU level that has none of its own by its number.
  Tuning tuning;
  std::map<size_t, Tuning> tuningOfLevel;

  /// Called once the plan is made, so that the answer may be worked out meanwhile.
  std::function<Provenance()> provenance = [] { return Provenance(); };

  WeightsPlace weights = WeightsPlace::BySize;
  /// Where to keep compiled code for later builds, if anywhere.
  Path cacheFolder;
  /// A file to write just before the library appears, and its contents.
  std::optional<std::pair<Path, std::string>> depfile;

  /// Where to keep intermediate files, if anywhere.
  Path keepTemporaries;
  int jobs = 1;
  /// Told what is about to be done.
  std::function<void(std::string_view)> onStage = [](std::string_view) {};
  /// Told what the user may not have wanted. If it throws, no file is replaced.
  std::function<void(const Error &)> onWarning = [](const Error &) {};
  /// Told what is worth knowing, but never a reason to fail.
  std::function<void(std::string_view)> onNote = [](std::string_view) {};
  /// Shown the plan before any code is generated for it.
  std::function<void(const Plan &)> onPlan = [](const Plan &) {};
};

/// What the host's kernels are generated for.
llvmgen::CpuLevels cpuLevelsFor(const CompileOptions &options);
/// What all other host code may count on.
llvmgen::TargetCpu cpuFor(const CompileOptions &options);

/// Finds the mistakes that need no model to be seen, so that they are reported at once.
void checkOptions(const CompileOptions &options);

/// Compiles a graph and returns its graph JSON. Files are replaced only on success.
std::string compile(Graph graph, const CompileOptions &options);

} // namespace modelc
