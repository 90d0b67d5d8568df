#include "fusion/gemm.h"
#include "fusion/passes/kernel_pass.h"
#include "ir/expr/index.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// Fewer weights stay in the cache, where a product does better to stream its rows.
constexpr int64_t fewestWeights = 1 << 16;
/// Queries, keys and values. More would only make the kernel long to compile.
constexpr size_t mostSiblings = 3;

bool mayHaveSiblings(const Product &product) {
  return !product.im2col && product.reduced.size() == 1 && multipliesByWeights(product) &&
         provably(pointCount({product.reduced[0], product.axes.back()}) >= fewestWeights);
}

bool joinWithin(FusedNodes &nodes) {
  KernelSet joined;
  FusedKernel *first = nullptr;
  std::vector<Product> products;
  for (FusedNode &node : nodes) {
    auto *kernel = std::get_if<FusedKernel>(&node);
    const Product *product = kernel ? kernel->as<Product>() : nullptr;
    if (!product || !mayHaveSiblings(*product)) {
      first = nullptr;
    } else if (first && products.size() < mostSiblings &&
               std::ranges::all_of(products,
                                   [&](const Product &p) { return canBeSiblings(p, *product); })) {
      products.push_back(*product);
      first->work = Siblings{products};
      mergeOrigins(first->origins, kernel->origins);
      joined.insert(kernel);
    } else {
      first = kernel;
      products = {*product};
    }
  }
  return eraseKernels(nodes, joined);
}

} // namespace

/// Makes one kernel of consecutive products of the same rows by large weights: attention's queries,
/// keys and values, or a gate and what it multiplies. Threads then wait for each other only once.
/// Unlike merge-products it keeps the weights apart, so they may be quantized.
bool joinSiblings(FusedProgram &program, const PassTarget &) {
  bool changed = false;
  forEachNodeList(program.nodes, [&](FusedNodes &list) { changed |= joinWithin(list); });
  return changed;
}

} // namespace modelc
