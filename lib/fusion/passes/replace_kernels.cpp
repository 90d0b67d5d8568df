#include "fusion/passes/replace_kernels.h"

#include <algorithm>

namespace modelc {

bool replaceKernels(FusedProgram &program,
                    const std::function<FusedNodes(const FusedKernel &)> &replace) {
  bool changed = false;
  forEachNodeList(program.nodes, [&](FusedNodes &nodes) {
    for (FusedNode &given : std::exchange(nodes, {})) {
      // Moved out, so that the old weights are freed as soon as they are replaced.
      FusedNode node = std::move(given);
      const auto *kernel = std::get_if<FusedKernel>(&node);
      FusedNodes replacement = kernel && !kernel->isEmpty() ? replace(*kernel) : FusedNodes{};
      changed |= !replacement.empty();
      if (replacement.empty())
        nodes.push_back(std::move(node));
      std::ranges::move(replacement, std::back_inserter(nodes));
    }
  });
  return changed;
}

bool mergeNeighbours(FusedProgram &program,
                     const std::function<bool(const FusedKernel &, FusedKernel &)> &absorb) {
  bool changed = false;
  forEachNodeList(program.nodes, [&](FusedNodes &nodes) {
    KernelSet absorbed;
    for (size_t i = 0; i + 1 < nodes.size(); ++i) {
      const auto *first = std::get_if<FusedKernel>(&nodes[i]);
      auto *second = std::get_if<FusedKernel>(&nodes[i + 1]);
      if (first && second && absorb(*first, *second)) {
        mergeOrigins(second->origins, first->origins);
        absorbed.insert(first);
      }
    }
    changed |= eraseKernels(nodes, absorbed);
  });
  return changed;
}

} // namespace modelc
