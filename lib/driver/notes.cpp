#include "driver/notes.h"

#include "driver/backends.h"
#include "plan/host_waits.h"
#include "plan/static_memory.h"
#include "support/text.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// A message lists this many things at most; --dump-graph has them all.
constexpr size_t mostListed = 5;

void noteRemarks(const std::vector<Remark> &remarks, const CompileOptions &options) {
  std::set<std::string_view> told;
  for (const auto &[node, text, pass] : remarks) {
    // A kernel pass that declines changes only the speed, and does so in most models.
    if (!pass.empty() || !told.insert(text).second)
      continue;
    if (told.size() > mostListed)
      return options.onNote("--dump-graph has remarks on more nodes");
    const auto alike = std::ranges::count(remarks, text, &Remark::text) - 1;
    options.onNote(
        printable(fmt::format("node '{}' ({}) {}{}", node.name, node.opType, text,
                              alike == 0 ? "" : fmt::format(" (and {} like it)", alike))));
  }
}

void noteStoredOnly(const CompileOptions &options) {
  if (options.target == Target::Cpu && options.precision == Precision::Bf16 &&
      !isHalf(passTargetFor(Target::Cpu, options).machine.dotFor(Precision::Bf16)->lhs))
    options.onNote("the CPU has no instruction that multiplies bfloat16, so --precision=bf16 only "
                   "stores weights in it");
}

Error refusalOf(const std::vector<HostWait> &waits) {
  Error error = modelError("--no-host-waits: a run would wait for the host at {}",
                           counted(waits.size(), "point", "points"));
  for (const HostWait &wait : waits | std::views::take(mostListed))
    error = error.withNote(describe(wait));
  return error.withNote("fix the inputs that decide sizes and conditions with --const, or move "
                        "such nodes out of the model; without this option, --dump-graph lists all");
}

void noteWaits(const std::vector<HostWait> &waits, const CompileOptions &options) {
  // One in a loop costs the most.
  const HostWait &worst = *std::ranges::max_element(waits, {}, &HostWait::repeats);
  options.onNote(fmt::format("a run waits for the host at {}: {}{}",
                             counted(waits.size(), "point", "points"), describe(worst),
                             waits.size() > 1 ? "; --dump-graph lists the others" : ""));
}

} // namespace

void reportOnPlan(const Plan &plan, const CompileOptions &options) {
  const std::vector<HostWait> waits = findHostWaits(plan);
  if (!waits.empty() && options.forbidsHostWaits)
    throw refusalOf(waits);
  noteStoredOnly(options);
  noteRemarks(plan.remarks, options);
  if (!waits.empty())
    noteWaits(waits, options);
}

void reportOnStaticLibrary(const Plan &plan, const llvmgen::Footprint &footprint,
                           const CompileOptions &options) {
  std::set<Path> shared;
  for (const Call *call : routineCallsIn(plan.steps))
    for (const Path file : call->fallback().routine->files)
      if (llvmgen::isSharedLibrary(file) && shared.insert(file).second)
        options.onNote(fmt::format("a program must also link with {}", file.string()));
  if (cpuFor(options).architecture != Architecture::Thumb)
    return;

  const auto [flash, statics, stack] = footprint;
  const int64_t weights = plan.memoryOf(Device::Host).weightsBytes;
  options.onNote(fmt::format("flash: {} bytes: {} of weights, {} of code and tables", flash,
                             weights, flash - weights));
  const StaticMemory memory = staticMemoryOf(plan);
  options.onNote(fmt::format(
      "RAM: {} bytes: {} of workspace, {} static, {} of stack, {} of inputs and outputs",
      memory.workspaceBytes + statics + stack + memory.portBytes, memory.workspaceBytes, statics,
      stack, memory.portBytes));
}

} // namespace modelc
