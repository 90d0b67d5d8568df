#include "plan/plan.h"

#include "ir/expr/shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <unordered_set>

namespace modelc {

std::string_view toString(Device device) { return device == Device::Host ? "cpu" : "cuda"; }

bool Plan::uses(Device device) const {
  return std::ranges::contains(partitions, device, &Partition::device);
}

void forEachStep(const Steps &steps, const std::function<void(const Step &)> &action) {
  for (const Step &step : steps) {
    action(step);
    if (const auto *loop = std::get_if<LoopStep>(&step.kind))
      forEachStep(loop->body, action);
  }
}

void forEachStep(Steps &steps, const std::function<void(Step &)> &action) {
  for (Step &step : steps) {
    action(step);
    if (auto *loop = std::get_if<LoopStep>(&step.kind))
      forEachStep(loop->body, action);
  }
}

void shareKernels(Steps &steps) {
  using Shared = std::shared_ptr<const Kernel>;
  std::map<std::pair<Device, size_t>, std::unordered_map<Structure, Shared>> byStructure;
  // The scheduler has already shared most, so each of those is looked into once.
  std::unordered_map<Shared, Shared> replacements;
  size_t count = 0;
  const auto share = [&](const Kernel &kernel, Device device, size_t level) {
    Shared &first = byStructure[{device, level}][structureOf(kernel)];
    if (!first) {
      Kernel named = kernel;
      named.name = fmt::format("{}_{}", kernel.name, count++);
      first = std::make_shared<const Kernel>(std::move(named));
    }
    return first;
  };
  forEachStep(steps, [&](Step &step) {
    auto *call = std::get_if<CallStep>(&step.kind);
    if (!call || call->call.fallback().routine)
      return;
    forEachLaunch(call->call, [&](Launch &launch) {
      Shared &replacement = replacements[launch.kernel];
      if (!replacement)
        replacement = share(*launch.kernel, call->device, launch.level);
      launch.kernel = replacement;
    });
  });
}

size_t firstLevelLike(size_t level, const Steps &steps) {
  uint64_t alike = LevelSet{}.bits;
  forEachStep(steps, [&](const Step &step) {
    if (const auto *call = std::get_if<CallStep>(&step.kind))
      for (const Variant &variant : call->call.variants)
        alike &= variant.levels.contains(level) ? variant.levels.bits : ~variant.levels.bits;
  });
  return std::countr_zero(alike);
}

std::vector<const Call *> routineCallsIn(const Steps &steps) {
  std::vector<const Call *> calls;
  forEachStep(steps, [&](const Step &step) {
    if (const auto *call = std::get_if<CallStep>(&step.kind); call && call->call.fallback().routine)
      calls.push_back(&call->call);
  });
  return calls;
}

bool movesOnGpu(const Steps &steps) {
  bool found = false;
  forEachStep(steps, [&](const Step &step) {
    const auto *copy = std::get_if<CopyStep>(&step.kind);
    found |= copy && copy->isWithinGpu();
  });
  return found;
}

std::vector<const Kernel *> kernelsOn(Device device, const Steps &steps, LevelSet levels) {
  std::vector<const Kernel *> kernels;
  std::unordered_set<const Kernel *> seen;
  forEachStep(steps, [&](const Step &step) {
    const auto *call = std::get_if<CallStep>(&step.kind);
    if (!call || call->device != device || call->call.fallback().routine)
      return;
    forEachLaunch(call->call, [&](const Launch &launch) {
      if (levels.contains(launch.level) && seen.insert(launch.kernel.get()).second)
        kernels.push_back(launch.kernel.get());
    });
  });
  return kernels;
}

Substitution dimensionsAtBound(const Plan &plan) {
  Substitution values;
  for (const PlannedState &state : plan.states) {
    if (!state.growingAxis)
      continue;
    const Expr &length = state.input.shape()[*state.growingAxis];
    const Expr &next = state.output.shape()[*state.growingAxis];
    if (length.bounds().max == largestExtent)
      continue;
    for (const Expr &symbol : collect({next}, Op::Symbol))
      values[symbol] = symbol == length ? length.bounds().max : 1;
    for (const auto &[condition, message] : plan.requirements)
      if (condition.op() == Op::Equal && std::ranges::contains(condition.operands(), next))
        values[condition.operand(condition.operand(0) == next ? 1 : 0)] = length.bounds().max;
  }
  return values;
}

} // namespace modelc
