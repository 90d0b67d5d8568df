#include "fusion/uses.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

namespace modelc {
namespace {

void addUses(const std::vector<FusedStep> &steps, UseCounts &uses) {
  for (const FusedStep &step : steps) {
    Values used;
    if (const auto *kernel = std::get_if<FusedKernel>(&step)) {
      used = loadedValues(kernel->expressions());
      for (const Store &store : concat(kernel->stores, kernel->sweptStores))
        used.push_back(store.buffer);
    } else {
      const auto &control = std::get<FusedControl>(step);
      addUses(control.body, uses);
      used = valuesUsed(control);
    }
    for (const Value &value : used)
      ++uses[value];
  }
}

} // namespace

UseCounts countUses(const std::vector<FusedStep> &steps, const Values &outputs) {
  UseCounts uses;
  for (const Value &output : outputs)
    uses[output] += 2;
  addUses(steps, uses);
  return uses;
}

} // namespace modelc
