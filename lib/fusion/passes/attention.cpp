#include "fusion/passes/attention.h"

#include "fusion/arguments.h"
#include "fusion/gemm.h"
#include "fusion/uses.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// Whether the kernel loads `value` at this offset, and nowhere else.
bool readsOnlyAt(const FusedKernel &kernel, const Value &value, const Expr &offset) {
  const Exprs axes = concat(kernel.axes, kernel.reduced);
  return std::ranges::all_of(collect(kernel.expressions(), Op::Load), [&](const Expr &load) {
    return load.source() != value || substitute(offsetOf(load), axes, indicesAlong(axes)) == offset;
  });
}

/// Whether the three go through the same rows, in the same order and laid out the same way.
bool linesUp(const FusedKernel &scores, const FusedKernel &given, const FusedKernel &mix) {
  const std::optional<Gemm> first = asGemm(scores), last = asGemm(mix);
  const FusedKernel sweep = coalesceAxes(given);
  if (!first || !last || first->isInteger() || scores.conv || mix.conv || !scores.feeders.empty() ||
      first->constantPartOfRhs() || last->constantPartOfRhs() || !sweepsAlongRows(sweep) ||
      first->rowCount() != last->rowCount() || first->columnCount() != last->depth() ||
      first->columnCount().isMeasured() || product(extentsOf(sweep.reduced)) != last->depth())
    return false;
  const Store &stored = scores.stores[0];
  const Expr inSweep = offsetAlong(concat(sweep.axes, sweep.reduced));
  const Expr inMix = offsetAlong(concat(last->batches, last->rows, last->reduced));
  const Value &weights = sweep.sweptStores[0].buffer;
  return stored.buffer.size() == weights.size() &&
         last->lhs == cast(DType::Float32, weights.at(inMix)) &&
         stored.offset == offsetAlong(concat(first->batches, first->rows, {first->column})) &&
         product(extentsOf(scores.axes)) == weights.size() &&
         sweep.sweptStores[0].offset == inSweep &&
         product(extentsOf(concat(sweep.axes, sweep.reduced))) == weights.size() &&
         readsOnlyAt(sweep, stored.buffer, inSweep) && readsOnlyAt(mix, weights, inMix) &&
         !std::ranges::contains(loadedValues({last->rhs}), weights);
}

void chainWithin(std::vector<FusedStep> &steps, const UseCounts &uses,
                 const std::function<bool(const FusedKernel &)> &canSchedule) {
  // The kernels with one result that one other step reads. Nothing moves across a control step.
  std::unordered_map<Value, FusedKernel *> writers;
  const auto sourcesOf = [&](const Exprs &expressions) {
    std::vector<FusedKernel *> found;
    for (const Value &value : loadedValues(expressions))
      if (writers.contains(value))
        found.push_back(writers.at(value));
    return found;
  };
  const auto chain = [&](FusedKernel &mix) {
    for (FusedKernel *sweep : sourcesOf({mix.matMul->lhs})) {
      for (FusedKernel *scores : sourcesOf(sweep->expressions())) {
        if (sweep->sweptStores.empty() || !linesUp(*scores, *sweep, mix))
          continue;
        FusedKernel chained = mix;
        mergeOrigins(chained.origins, concat(scores->origins, sweep->origins));
        chained.feeders = {*scores, coalesceAxes(*sweep)};
        if (argumentsFor(chained) > mostArguments || !canSchedule(chained))
          continue;
        mix = std::move(chained);
        *scores = *sweep = {};
        return;
      }
    }
  };

  for (FusedStep &step : steps) {
    if (std::holds_alternative<FusedControl>(step)) {
      writers.clear();
      continue;
    }
    auto &kernel = std::get<FusedKernel>(step);
    if (kernel.matMul)
      chain(kernel);
    if (const Stores stores = concat(kernel.stores, kernel.sweptStores);
        stores.size() == 1 && uses.at(stores[0].buffer) == 2)
      writers[stores[0].buffer] = &kernel;
  }
  dropEmptyKernels(steps);
}

} // namespace

void chainAttention(std::vector<FusedStep> &steps, const Values &outputs,
                    const std::function<bool(const FusedKernel &)> &canSchedule) {
  const UseCounts uses = countUses(steps, outputs);
  forEachStepList(steps, [&](auto &list) { chainWithin(list, uses, canSchedule); });
}

} // namespace modelc
