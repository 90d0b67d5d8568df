#include "onnx/import/growth_budget.h"

#include "onnx/file/limits.h"
#include "support/error.h"

#include <ranges>

namespace modelc {
namespace {

constexpr int64_t mostAddedNodes = 200'000;
/// A weight may be widened, transposed and scaled, and each of those folds makes a copy.
constexpr int64_t foldsPerStoredByte = 16;
constexpr int64_t freelyFoldedBytes = 512 << 20;

Error tooManyNodes() {
  return modelError("expanding functions and unrolling loops adds more than {} nodes",
                    mostAddedNodes);
}

/// Counts what a model's file holds, and how many nodes it has once its functions are expanded.
class Census {
public:
  explicit Census(const SourceModel &model) : model(model) {}

  /// A call that is recursive or too deep counts as one node, and is refused when it is imported.
  int64_t expandedNodes(const SourceGraph &graph, size_t depth) {
    constexpr int64_t countless = int64_t{1} << 40;
    if (depth > deepestNesting)
      return 0;
    if (const auto [known, isNew] = expansions.try_emplace(&graph, 0); !isNew)
      return known->second;
    int64_t count = std::ssize(graph.nodes);
    storedNodes += count;
    for (const SourceNode &node : graph.nodes) {
      for (const Attribute &attribute : node.attributes | std::views::values)
        if (const auto *tensor = std::get_if<Tensor>(&attribute))
          storedBytes += std::ssize(tensor->heldBytes());
      for (const auto &subgraph : node.subgraphs | std::views::values)
        count += expandedNodes(*subgraph, depth + 1);
      if (const auto called = model.functions.find(node.opType); called != model.functions.end())
        count += expandedNodes(called->second, depth + 1);
      count = std::min(count, countless);
    }
    return expansions[&graph] = count;
  }

  int64_t storedNodes = 0;
  int64_t storedBytes = 0;

private:
  const SourceModel &model;
  std::unordered_map<const SourceGraph *, int64_t> expansions;
};

} // namespace

GrowthBudget::GrowthBudget(const SourceModel &model, const Values &constants) {
  Census census(model);
  const int64_t expanded = census.expandedNodes(model.graph, 0);
  nodesLeft = census.storedNodes + mostAddedNodes;
  if (expanded > nodesLeft)
    throw tooManyNodes();
  for (const Value &constant : constants)
    census.storedBytes += std::ssize(constant.constant()->heldBytes());
  allowedBytes = (census.storedBytes * foldsPerStoredByte) + freelyFoldedBytes;
}

void GrowthBudget::spend(const Operands &results) {
  if (--nodesLeft < 0)
    throw tooManyNodes();
  for (const Operand &result : results) {
    const Value tensor = tensorOf(result);
    if (!tensor.defined())
      continue;
    checkRank(tensor.rank());
    if (tensor.constant() && countedData.insert(tensor.constant()->heldBytes().data()).second)
      foldedBytes += std::ssize(tensor.constant()->heldBytes());
  }
  if (foldedBytes > allowedBytes)
    throw modelError("folding constants takes more than {} MiB: {} times the weights, and {} MiB",
                     allowedBytes >> 20, foldsPerStoredByte, freelyFoldedBytes >> 20);
}

} // namespace modelc
