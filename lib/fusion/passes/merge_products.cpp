#include "fusion/passes/merge_products.h"

#include "fusion/arguments.h"
#include "fusion/gemm.h"
#include "fusion/precision.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/vectorize.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

/// The widest vector of an epilogue must not span two products.
constexpr int64_t columnGranule = 8;
/// Every thread of the merged kernel carries every epilogue.
constexpr size_t mostMerged = 4;

bool isMergeable(const FusedKernel &kernel) {
  const std::optional<Gemm> gemm = asGemm(kernel);
  return gemm && !gemm->isSwapped && gemm->batches.empty() && gemm->column == kernel.axes.back() &&
         gemm->constantPartOfRhs() == gemm->rhs && kernel.sweeps.size() == 1 &&
         kernel.sweptStores.empty() && provablyDivisible(gemm->columnCount(), columnGranule) &&
         argumentsFor(kernel) * mostMerged <= mostArguments;
}

bool haveSameRows(const FusedKernel &a, const FusedKernel &b) {
  return a.reduced == b.reduced &&
         std::ranges::equal(a.axes.begin(), a.axes.end() - 1, b.axes.begin(), b.axes.end() - 1);
}

FusedKernel merged(const std::vector<FusedKernel *> &parts) {
  Expr width = 0;
  for (const FusedKernel *part : parts)
    width = width + part->axes.back().extent();
  FusedKernel whole{.axes = parts[0]->axes, .reduced = parts[0]->reduced, .conv = parts[0]->conv};
  const Expr column = whole.axes.back() = axis(whole.axes.back().name(), width);

  Expr rhs = cast(parts[0]->matMul->rhs.dtype(), 0), start = 0;
  for (const FusedKernel *part : parts) {
    const Expr &own = part->axes.back();
    const Expr end = start + own.extent(), granule = column / columnGranule;
    const Expr isOwn = (granule >= start / columnGranule) & (granule < end / columnGranule);
    const Expr position = (column - start) % own.extent();
    rhs = select(isOwn, valueAt(part->matMul->rhs, {own}, {position}), rhs);
    whole.stores = concat(whole.stores, storesAt(part->stores, {own}, {position}, isOwn));
    mergeOrigins(whole.origins, part->origins);
    start = end;
  }
  whole.matMul = {whole.axes, whole.reduced, parts[0]->matMul->lhs, rhs};
  whole.sweeps = {whole.matMul->asReduce().accumulators};
  return whole;
}

void mergeWithin(std::vector<FusedStep> &steps, const Options &options) {
  struct Family {
    size_t position = 0;
    Precision precision = Precision::Fp32;
    std::vector<FusedKernel *> members;
  };
  std::vector<Family> families;
  std::unordered_map<Expr, size_t> familyByLhs;
  std::unordered_map<Value, size_t> lastWrites;

  const auto canJoin = [&](const FusedKernel &kernel, Precision precision, const Family &family) {
    const auto isReady = [&](const Value &value) {
      return !lastWrites.contains(value) || lastWrites[value] < family.position;
    };
    return family.members.size() < mostMerged && family.precision == precision &&
           haveSameRows(kernel, *family.members[0]) &&
           std::ranges::all_of(loadedValues(kernel.expressions()), isReady);
  };
  for (size_t position = 0; position < steps.size(); ++position) {
    auto *kernel = std::get_if<FusedKernel>(&steps[position]);
    if (!kernel) {
      familyByLhs.clear();
      continue;
    }
    if (isMergeable(*kernel)) {
      const Precision precision = precisionOf(*kernel, options);
      const auto [entry, isNew] = familyByLhs.try_emplace(kernel->matMul->lhs);
      if (isNew || !canJoin(*kernel, precision, families[entry->second])) {
        entry->second = families.size();
        families.push_back({position, precision});
      }
      families[entry->second].members.push_back(kernel);
    }
    for (const Store &store : concat(kernel->stores, kernel->sweptStores))
      lastWrites[store.buffer] = position;
  }

  for (const Family &family : families) {
    if (family.members.size() == 1)
      continue;
    FusedKernel whole = merged(family.members);
    for (FusedKernel *member : family.members)
      *member = {};
    steps[family.position] = std::move(whole);
  }
  dropEmptyKernels(steps);
}

} // namespace

void mergeProducts(std::vector<FusedStep> &steps, const Options &options) {
  forEachStepList(steps, [&](std::vector<FusedStep> &list) { mergeWithin(list, options); });
}

} // namespace modelc::cuda
