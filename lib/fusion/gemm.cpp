#include "fusion/gemm.h"

#include "fusion/layout.h"
#include "interpreter/interpreter.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/vectorize.h"

#include <algorithm>

namespace modelc {
namespace {

/// A shorter row leaves most lanes idle.
constexpr int64_t shortestSweptRow = 8;
/// Adding equal terms, the worst case, loses about 6e-5 by here.
constexpr int64_t longestSingleSum = 4096;
/// Padding to whole tiles, or the phases of a ConvTranspose, enlarge weights by less than this.
constexpr int64_t mostGrowthOfWeights = 64;
constexpr int64_t elementsAlwaysStored = 1 << 22;

bool hasUnitStride(const Exprs &loads, const Expr &axis) {
  return std::ranges::any_of(loads, [&](const Expr &load) {
    return !isRearrangeable(load) && strideOf(offsetOf(load), axis) == 1;
  });
}

bool hasTiledTypes(const MatMul &matMul) {
  return matMul.lhs.dtype() == DType::Float32 ||
         (isCenteredByte(matMul.lhs) && isCenteredByte(matMul.rhs) && !matMul.reduced.empty());
}

/// A copy of the constant that `load` reads, with `axes` in this order, if that is no larger.
Expr rearranged(const Expr &load, Exprs axes) {
  std::erase_if(axes, [&](const Expr &axis) { return !dependsOn(load, axis); });
  const Expr size = product(extentsOf(axes));
  if (!size.isConstant() || !provably(size <= load.source().size()) ||
      !isKnownWhenCompiling(load) ||
      !std::ranges::is_permutation(collect({load}, Op::Variable), axes))
    return load;
  const Value copy(load.source().name(), evaluate(Map{axes, load}));
  return copy.at(flatten(axes, extentsOf(axes)));
}

} // namespace

Expr Gemm::batchCount() const { return product(extentsOf(batches)); }
Expr Gemm::rowCount() const { return product(extentsOf(rows)); }
Expr Gemm::depth() const { return product(extentsOf(reduced)); }

std::optional<Expr> Gemm::constantPartOfRhs() const {
  if (!isWorthStoring(rhs, batchCount() * depth() * columnCount()))
    return std::nullopt;
  Exprs loads = collect({rhs}, Op::Load);
  std::erase_if(loads, [&](const Expr &load) {
    return byteSize(load.dtype()) != 1 || !dependsOnAny(load, reduced);
  });
  const auto size = [](const Expr &load) { return load.source().constant()->size(); };
  return loads.empty() ? rhs : std::ranges::max(loads, {}, size);
}

Map Gemm::inPanels(const Expr &part, int64_t width, int64_t run) const {
  const Expr panel = axis("panel", ceilDiv(columnCount(), width));
  const Expr within = axis("within", width * run);
  const Expr position = panel * width + within / run;
  Map map{concat(batches, {panel}, reduced, {within}),
          guarded(position < columnCount(), valueAt(part, {column}, {position}), 0)};
  if (run > 1) {
    const Expr &last = reduced.back();
    const Expr runs = map.axes.end()[-2] = axis("run", last.extent() / run);
    map.value = valueAt(map.value, {last}, {runs * run + within % run});
  }
  return map;
}

std::optional<Gemm> asGemm(const FusedKernel &kernel) {
  if (!kernel.matMul || !hasTiledTypes(*kernel.matMul))
    return std::nullopt;
  Exprs axes = kernel.axes;
  std::erase_if(axes, [](const Expr &axis) { return axis.extent().is(1); });
  if (axes.empty())
    return std::nullopt;

  const Exprs all = concat(kernel.axes, kernel.reduced);
  Gemm gemm{.column = axes.back(),
            .reduced = kernel.reduced,
            .lhs = substitute(kernel.matMul->lhs, all, indicesAlong(all)),
            .rhs = substitute(kernel.matMul->rhs, all, indicesAlong(all)),
            .result = kernel.sweeps[0][0].variable};
  gemm.isSwapped = dependsOn(gemm.lhs, gemm.column) && isKnownWhenCompiling(gemm.lhs);
  if (gemm.isSwapped)
    std::swap(gemm.lhs, gemm.rhs);
  if (dependsOn(gemm.lhs, gemm.column) || gemm.depth().is(0))
    return std::nullopt;
  for (const Expr &axis : kernel.axes)
    if (axis != gemm.column)
      (dependsOn(gemm.rhs, axis) ? gemm.batches : gemm.rows).push_back(axis);
  return gemm;
}

std::string kernelName(const FusedKernel &kernel, const Gemm &gemm) {
  return std::string(gemm.isInteger() ? "int8_" : "") + (kernel.conv ? "conv" : "matmul");
}

Expr offsetAlong(const Exprs &axes) { return flatten(indicesAlong(axes), extentsOf(axes)); }

bool sweepsAlongRows(const FusedKernel &kernel) {
  if (kernel.isSerial || kernel.reduced.empty() ||
      provably(kernel.reduced.back().extent() < shortestSweptRow))
    return false;
  Exprs elements;
  for (const Sweep &sweep : kernel.sweeps) {
    if (!std::ranges::all_of(sweep, &Accumulator::isAssociative))
      return false;
    for (const Accumulator &accumulator : sweep)
      elements.push_back(accumulator.element());
  }
  Exprs loads = collect(elements, Op::Load);
  std::erase_if(loads, [&](const Expr &load) { return !dependsOnAny(load, kernel.reduced); });
  return kernel.axes.empty() ||
         (hasUnitStride(loads, kernel.reduced.back()) && !hasUnitStride(loads, kernel.axes.back()));
}

DType accumulatorType(const Accumulator &accumulator, const Expr &steps) {
  const DType type = accumulator.variable.dtype();
  const bool isSum = accumulator.isAssociative() && accumulator.combiner() == Op::Add;
  return type == DType::Float32 && isSum && !provably(steps <= longestSingleSum) ? DType::Float64
                                                                                 : type;
}

bool isWorthStoring(const Expr &element, const Expr &size) {
  if (!isKnownWhenCompiling(element) || !size.isConstant())
    return false;
  int64_t loaded = 0;
  for (const Value &source : loadedValues({element}))
    loaded += source.constant()->size();
  return provably(size <= std::max(elementsAlwaysStored, loaded * mostGrowthOfWeights));
}

FusedKernel prepareLoops(FusedKernel kernel) {
  kernel = coalesceAxes(std::move(kernel));
  if (kernel.axes.empty() || sweepsAlongRows(kernel))
    return kernel;

  const Expr &last = kernel.axes.back();
  Substitution replacements;
  for (const Expr &load : collect(kernel.expressions(), Op::Load))
    if (load.source().constant() && dependsOn(load, last) && strideOf(offsetOf(load), last) != 1)
      replacements[load] = rearranged(load, concat(kernel.reduced, kernel.axes));
  kernel.change([&](const Expr &e) { return substitute(e, replacements); });
  return kernel;
}

} // namespace modelc
