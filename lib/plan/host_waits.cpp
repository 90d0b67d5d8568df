#include "plan/host_waits.h"

#include "support/text.h"

#include <fmt/format.h>

namespace modelc {
namespace {

bool leavesGpu(const Step &step) {
  const auto *copy = std::get_if<CopyStep>(&step.kind);
  return copy && copy->from.device == Device::Cuda && copy->to.device == Device::Host;
}

void findWaits(const Plan &plan, const Steps &steps, bool repeats, std::vector<HostWait> &waits) {
  for (size_t i = 0; i < steps.size(); ++i) {
    if (const auto *loop = std::get_if<LoopStep>(&steps[i].kind))
      findWaits(plan, loop->body, repeats || loop->tripCount.bounds().max > 1, waits);
    // Copies that follow one another are one wait, and the step after them is its cause.
    if (i == 0 || !leavesGpu(steps[i - 1]) || leavesGpu(steps[i]))
      continue;
    if (const auto *measure = std::get_if<MeasureStep>(&steps[i].kind))
      waits.push_back(
          {measure->origin, "needs a size or a condition that the GPU computes", repeats});
    else
      waits.push_back({plan.partitions.at(steps[i - 1].partition).nodes.at(0),
                       "runs on the CPU, on what the GPU computes", repeats});
  }
}

} // namespace

std::vector<HostWait> findHostWaits(const Plan &plan) {
  std::vector<HostWait> waits;
  findWaits(plan, plan.steps, false, waits);
  return waits;
}

std::string describe(const HostWait &wait) {
  return fmt::format("node '{}' ({}) {}{}", printable(wait.node.name), printable(wait.node.opType),
                     wait.reason, wait.repeats ? ", on every trip of a loop" : "");
}

} // namespace modelc
