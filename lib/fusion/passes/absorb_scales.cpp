#include "fusion/passes/absorb_scales.h"

#include "fusion/gemm.h"
#include "fusion/precision.h"
#include "fusion/uses.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/vectorize.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

/// A stronger scale may be there to bring its operand into range.
constexpr double strongestScale = 16;

/// A kernel that only stores a load times a constant, in order.
struct Scaling {
  FusedKernel *kernel = nullptr;
  Expr load;
  Expr scale;
};

std::optional<Scaling> asScaling(FusedKernel &kernel) {
  if (!kernel.reduced.empty() || kernel.stores.size() != 1)
    return std::nullopt;
  const auto &[buffer, offset, value, predicate] = kernel.stores[0];
  if (value.op() != Op::Mul || value.dtype() != DType::Float32 || !predicate.is(1) ||
      offset != offsetAlong(kernel.axes) || buffer.size() != product(extentsOf(kernel.axes)))
    return std::nullopt;
  const int side = value.operand(0).isConstant() ? 0 : 1;
  const Expr &scale = value.operand(side), &load = value.operand(1 - side);
  if (load.op() != Op::Load || offsetOf(load).readsMemory() || !scale.isConstant())
    return std::nullopt;
  const double factor = scale.scalar().real();
  return factor >= 1 / strongestScale && factor <= strongestScale
             ? std::optional(Scaling{&kernel, load, scale})
             : std::nullopt;
}

/// Leaves both as they are if the product also reads the scaled tensor in some other way.
void absorb(const Scaling &found, FusedKernel &kernel, Expr MatMul::*side) {
  FusedKernel &scaling = *found.kernel;
  const Expr sum = kernel.sweeps[0][0].variable;
  FusedKernel result = kernel;
  Expr &operand = *result.matMul.*side;
  operand = valueAt(found.load, scaling.axes, unflatten(offsetOf(operand), extentsOf(scaling.axes)),
                    predicateOf(operand));
  result.sweeps = {result.matMul->asReduce().accumulators};
  for (Store &store : result.stores)
    store = store.changed([&](const Expr &e) { return substitute(e, {sum}, {sum * found.scale}); });
  if (std::ranges::contains(loadedValues(result.expressions()), scaling.stores[0].buffer))
    return;
  mergeOrigins(result.origins, scaling.origins);
  kernel = std::move(result);
  scaling = {};
}

void absorbWithin(std::vector<FusedStep> &steps,
                  const std::function<bool(const Scaling &)> &isRemovable, const Options &options) {
  std::unordered_map<Value, Scaling> scalings;
  for (FusedStep &step : steps) {
    auto *kernel = std::get_if<FusedKernel>(&step);
    if (!kernel) {
      scalings.clear();
    } else if (const std::optional<Scaling> scaling = asScaling(*kernel);
               scaling && isRemovable(*scaling)) {
      scalings[kernel->stores[0].buffer] = *scaling;
    } else if (!scalings.empty() && precisionOf(*kernel, options) != Precision::Fp32 &&
               !kernel->conv && kernel->sweeps.size() == 1 && kernel->sweptStores.empty()) {
      for (const auto side : {&MatMul::lhs, &MatMul::rhs})
        if (const Expr operand = *kernel->matMul.*side;
            operand.op() == Op::Load && scalings.contains(operand.source()))
          absorb(scalings[operand.source()], *kernel, side);
    }
  }
  dropEmptyKernels(steps);
}

} // namespace

void absorbScales(std::vector<FusedStep> &steps, const Values &outputs,
                  const std::unordered_set<Value> &boundary, const Options &options) {
  const UseCounts uses = countUses(steps, outputs);
  const std::unordered_set<Value> narrowed = tensorsToNarrow(steps, boundary, options);
  const auto isRemovable = [&](const Scaling &scaling) {
    return uses.at(scaling.kernel->stores[0].buffer) == 2 &&
           !isKeptInFp32(scaling.kernel->origins, options) &&
           (options.precision == Precision::Tf32 || narrowed.contains(scaling.load.source()));
  };
  forEachStepList(steps, [&](auto &list) { absorbWithin(list, isRemovable, options); });
}

} // namespace modelc::cuda
