#include "fusion/uses.h"

namespace modelc {

Uses::Uses(const FusedProgram &program) {
  for (const Value &output : program.outputs)
    counts[output] += 2;
  add(program.nodes);
}

void Uses::add(const FusedNodes &nodes) {
  for (const FusedNode &node : nodes) {
    Values used;
    if (const auto *kernel = std::get_if<FusedKernel>(&node)) {
      used = concat(kernel->reads(), kernel->writes());
    } else {
      const auto &control = std::get<FusedControl>(node);
      add(control.body);
      used = valuesUsed(control);
    }
    for (const Value &value : used)
      ++counts[value];
  }
}

std::unordered_set<Value> tensorsOfFixedType(FusedProgram &program) {
  std::unordered_set<Value> fixed = program.boundary();
  forEachNodeList(program.nodes, [&](const FusedNodes &nodes) {
    for (const FusedNode &node : nodes)
      if (const auto *control = std::get_if<FusedControl>(&node))
        for (const Value &value : valuesUsed(*control))
          fixed.insert(value);
  });
  return fixed;
}

} // namespace modelc
