#include "plan/lower.h"

#include "schedule/extern_call.h"
#include "schedule/level_scheduler.h"

#include <algorithm>

namespace modelc {
namespace {

void addLoop(const Loop &loop, Steps body, Device device, Steps &steps) {
  const auto copy = [&](const Value &from, const Value &to, const Expr &offset = 0) {
    return Step{CopyStep{{from, device}, {to, device}, offset}};
  };
  for (const auto &[slice, stacked] : loop.stacks)
    body.push_back(copy(slice, stacked, loop.iteration * slice.bytes()));
  for (const auto &[initial, current, next] : loop.states) {
    steps.push_back(copy(initial, current));
    body.push_back(copy(next, current));
  }
  // Last, since the sizes of those copies are in terms of the trip that is ending.
  AssignStep start, advance;
  for (const auto &[initial, current, next] : loop.symbols) {
    start.symbols.push_back(current);
    start.values.push_back(initial);
    advance.values.push_back(next);
  }
  advance.symbols = start.symbols;
  steps.push_back({std::move(start)});
  body.push_back({std::move(advance)});
  steps.push_back({LoopStep{loop.iteration, loop.tripCount, loop.keepGoing, std::move(body)}});
}

Steps lowerNodes(FusedNodes nodes, Device device, LevelScheduler &scheduler);

void addControl(FusedControl control, Device device, LevelScheduler &scheduler, Steps &steps) {
  const Node &node = control.node;
  if (const auto *loop = node.as<Loop>()) {
    scheduler.forgetPreparedOperands();
    addLoop(*loop, lowerNodes(std::move(control.body), device, scheduler), device, steps);
    scheduler.forgetPreparedOperands();
  } else if (const auto *measure = node.as<Measure>()) {
    const Buffer onHost{node.inputs[0], Device::Host};
    if (device != Device::Host)
      steps.push_back({CopyStep{{onHost.value, device}, onHost}});
    steps.push_back({MeasureStep{onHost, measure->symbols, node.origins.at(0)}});
  } else if (const auto *custom = node.as<Extern>()) {
    const ExternCode &code = (device == Device::Host ? custom->forHost : custom->forGpu).value();
    steps.push_back({CallStep{callExtern(code, node.inputs, node.outputs, node.origins), device}});
  } else {
    steps.push_back({std::get<Requirement>(node.operation)});
  }
}

Steps lowerNodes(FusedNodes nodes, Device device, LevelScheduler &scheduler) {
  Steps steps;
  for (FusedNode &node : nodes) {
    if (auto *control = std::get_if<FusedControl>(&node)) {
      addControl(std::move(*control), device, scheduler, steps);
      continue;
    }
    // Moved out, so that weights that a pass made are freed as soon as they are packed.
    const FusedKernel kernel = std::get<FusedKernel>(std::move(node));
    if (!kernel.isEmpty())
      for (Call &call : scheduler.schedule(kernel))
        steps.push_back({CallStep{std::move(call), device}});
  }
  return steps;
}

} // namespace

void LoweredRegion::append(LoweredRegion next) {
  std::ranges::move(next.steps, std::back_inserter(steps));
  layouts.merge(std::move(next.layouts));
  remarks = concat(std::move(remarks), next.remarks);
  bytesSavedByFusion = bytesSavedByFusion + next.bytesSavedByFusion;
}

LoweredRegion lower(FusedProgram program, Device device, std::span<const ScheduleTarget> levels) {
  LevelScheduler scheduler(levels, program.boundary());
  return {lowerNodes(std::move(program.nodes), device, scheduler), std::move(program.layouts),
          std::move(program.remarks), program.bytesSaved};
}

} // namespace modelc
