// Limits how far a model may grow beyond its file's size, by expanding functions and folding
// constants. Exceeding the budget is a model error.
#pragma once

#include "onnx/file/source_model.h"
#include "onnx/import/operand.h"

#include <unordered_set>

namespace modelc {

class GrowthBudget {
public:
  /// Refuses at once a model whose functions expand too far. `constants` are its initializers and
  /// what --const adds.
  GrowthBudget(const SourceModel &model, const Values &constants);

  /// Counts an imported node, and those of its results that have been folded.
  void spend(const Operands &results);

private:
  int64_t nodesLeft = 0;
  int64_t allowedBytes = 0;
  int64_t foldedBytes = 0;
  std::unordered_set<const std::byte *> countedData;
};

} // namespace modelc
