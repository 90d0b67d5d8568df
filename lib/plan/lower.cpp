#include "plan/lower.h"

#include "ir/expr/shape.h"
#include "schedule/extern_call.h"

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

void addControl(const FusedControl &control, Device device, const Scheduler &schedule,
                Steps &steps) {
  const Node &node = control.node;
  if (const auto *loop = node.as<Loop>()) {
    addLoop(*loop, lowerToSteps(control.body, device, schedule), device, steps);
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

bool hasNothingToWrite(const FusedKernel &kernel) {
  return product(extentsOf(kernel.axes)).is(0) ||
         (kernel.stores.empty() && product(extentsOf(kernel.reduced)).is(0));
}

} // namespace

Steps lowerToSteps(const std::vector<FusedStep> &work, Device device, const Scheduler &schedule) {
  Steps steps;
  for (const FusedStep &item : work) {
    if (const auto *control = std::get_if<FusedControl>(&item))
      addControl(*control, device, schedule, steps);
    else if (const auto &kernel = std::get<FusedKernel>(item); !hasNothingToWrite(kernel))
      for (Call &call : schedule(kernel))
        steps.push_back({CallStep{std::move(call), device}});
  }
  return steps;
}

} // namespace modelc
