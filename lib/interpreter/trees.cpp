#include "interpreter/trees.h"

#include "ir/graph/primitives.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace modelc {
namespace {

bool passes(const Forest &forest, const Forest::Branch &branch, double x) {
  if (std::isnan(x))
    return branch.passesMissing || branch.test == Forest::Test::NotEqual;
  // clang-format off
  switch (branch.test) {
    using enum Forest::Test;
  case LessEqual: return x <= branch.threshold;
  case Less: return x < branch.threshold;
  case GreaterEqual: return x >= branch.threshold;
  case Greater: return x > branch.threshold;
  case Equal: return x == branch.threshold;
  case NotEqual: return x != branch.threshold;
  case Member: return std::ranges::binary_search(forest.setOf(branch), x);
  }
  // clang-format on
  std::unreachable();
}

int64_t leafReached(const Forest &forest, Forest::Child node, const Tensor &features, int64_t row) {
  while (!Forest::isLeaf(node)) {
    const Forest::Branch &branch = forest.branches[node];
    const double x = features.realAt((row * features.extents()[1]) + branch.feature);
    node = passes(forest, branch, x) ? branch.ifTrue : branch.ifFalse;
  }
  return ~node;
}

} // namespace

Tensor combineVotes(const Forest &forest, const Tensor &features) {
  const DType type = forest.dtype();
  const int64_t rows = features.extents()[0], width = forest.width();
  Tensor result(type, {rows, forest.targetCount});
  for (int64_t row = 0; row < rows; ++row) {
    std::vector totals(forest.targetCount, identityOf(forest.combiner, type).value().scalar());
    for (const Forest::Child root : forest.roots) {
      const int64_t leaf = leafReached(forest, root, features, row);
      for (int64_t i = 0; i < width; ++i) {
        const Scalar weight = forest.weights.constant()->at((leaf * width) + i);
        const std::span total(&totals[forest.firstTargets[leaf] + i], 1);
        applyOp(forest.combiner, type, type, total, {&weight, 1}, total);
      }
    }
    for (int64_t target = 0; target < forest.targetCount; ++target)
      result.set((row * forest.targetCount) + target, totals[target]);
  }
  return result;
}

} // namespace modelc
