#include "fusion/passes/replace_products.h"

#include <algorithm>

namespace modelc {

bool replaceProducts(FusedProgram &program,
                     const std::function<FusedNodes(const Product &, const Origins &)> &replace) {
  bool changed = false;
  forEachNodeList(program.nodes, [&](FusedNodes &nodes) {
    for (FusedNode &given : std::exchange(nodes, {})) {
      // Moved out, so that the old weights are freed as soon as they are replaced.
      FusedNode node = std::move(given);
      const auto *kernel = std::get_if<FusedKernel>(&node);
      const Product *product = kernel && !kernel->isEmpty() ? kernel->as<Product>() : nullptr;
      FusedNodes replacement = product ? replace(*product, kernel->origins) : FusedNodes{};
      changed |= !replacement.empty();
      if (replacement.empty())
        nodes.push_back(std::move(node));
      std::ranges::move(replacement, std::back_inserter(nodes));
    }
  });
  return changed;
}

} // namespace modelc
