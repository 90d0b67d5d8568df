#include "fusion/fused_program.h"

namespace modelc {

std::unordered_set<Value> FusedProgram::boundary() const {
  const Values ports = concat(inputs, outputs);
  return {ports.begin(), ports.end()};
}

void forEachNodeList(FusedNodes &nodes, const std::function<void(FusedNodes &)> &action) {
  action(nodes);
  for (FusedNode &node : nodes)
    if (auto *control = std::get_if<FusedControl>(&node))
      forEachNodeList(control->body, action);
}

void forEachKernel(FusedNodes &nodes, const std::function<void(FusedKernel &)> &action) {
  forEachNodeList(nodes, [&](FusedNodes &list) {
    for (FusedNode &node : list)
      if (auto *kernel = std::get_if<FusedKernel>(&node))
        action(*kernel);
  });
}

bool eraseKernels(FusedNodes &nodes, const KernelSet &kernels) {
  return std::erase_if(nodes, [&](const FusedNode &node) {
           return kernels.contains(std::get_if<FusedKernel>(&node));
         }) > 0;
}

Values valuesUsed(const FusedControl &control) {
  Values used = concat(valuesRead(control.node), control.node.outputs);
  if (const auto *loop = control.node.as<Loop>()) {
    for (const auto &[initial, current, next] : loop->states)
      used.insert(used.end(), {initial, next});
    for (const Loop::Stack &stack : loop->stacks)
      used.push_back(stack.slice);
  }
  return used;
}

void retype(FusedProgram &program, const Retyping &replacements) {
  if (replacements.empty())
    return;
  for (const auto &[before, after] : replacements)
    program.layouts.set(after, program.layouts.of(before));
  forEachKernel(program.nodes, [&](FusedKernel &kernel) { kernel.retype(replacements); });
}

} // namespace modelc
