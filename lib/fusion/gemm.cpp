#include "fusion/gemm.h"

#include "interpreter/interpreter.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// Padding to whole tiles, or the phases of a ConvTranspose, enlarge weights by less than this.
constexpr int64_t mostGrowthOfWeights = 64;
constexpr int64_t elementsAlwaysStored = 1 << 22;

bool hasTiledTypes(const Product &product) {
  if (product.lhs.dtype() != DType::Int32)
    return product.lhs.dtype() == DType::Float32;
  return analyzeOperand(product.lhs).isCenteredByte() &&
         analyzeOperand(product.rhs).isCenteredByte() && !product.reduced.empty();
}

} // namespace

Expr Gemm::batchCount() const { return pointCount(batches); }
Expr Gemm::rowCount() const { return pointCount(rows); }
Expr Gemm::depth() const { return pointCount(reduced); }

std::optional<Expr> Gemm::constantPartOfRhs() const {
  if (!isWorthStoring(rhs, batchCount() * depth() * columnCount()))
    return std::nullopt;
  const ProductOperand weights = analyzeOperand(rhs);
  return weights.isQuantized && dependsOnAny(weights.stored, reduced) ? weights.stored : rhs;
}

bool Gemm::hasByteWeights() const {
  const std::optional<Expr> part = constantPartOfRhs();
  return part && part->dtype() == DType::Int8 && cast(DType::Int32, *part) == rhs;
}

Stores Gemm::epilogueAt(const Indices &row, const Expr &columnIndex, const Expr &total,
                        const Expr &active) const {
  return storesAt(epilogue, concat(batches, rows, {column, sum}), concat(row, {columnIndex, total}),
                  active);
}

std::optional<Gemm> asGemm(const Product &product) {
  Exprs axes = product.axes;
  std::erase_if(axes, [](const Expr &axis) { return axis.extent().is(1); });
  if (axes.empty() || !hasTiledTypes(product))
    return std::nullopt;

  const Exprs all = concat(product.axes, product.reduced);
  Gemm gemm{.column = axes.back(),
            .reduced = product.reduced,
            .lhs = substitute(product.lhs, all, indicesAlong(all)),
            .rhs = substitute(product.rhs, all, indicesAlong(all)),
            .sum = product.sum(),
            .epilogue = product.epilogue};
  gemm.isSwapped = dependsOn(gemm.lhs, gemm.column) && isKnownWhenCompiling(gemm.lhs);
  if (gemm.isSwapped)
    std::swap(gemm.lhs, gemm.rhs);
  if (dependsOn(gemm.lhs, gemm.column) || gemm.depth().is(0))
    return std::nullopt;
  for (const Expr &axis : product.axes)
    if (axis != gemm.column)
      (dependsOn(gemm.rhs, axis) ? gemm.batches : gemm.rows).push_back(axis);
  return gemm;
}

bool multipliesByWeights(const Product &product) {
  const std::optional<Gemm> gemm = asGemm(product);
  return gemm && !gemm->isSwapped && gemm->batches.empty() && gemm->column == product.axes.back() &&
         gemm->constantPartOfRhs();
}

bool haveSameRows(const Product &a, const Product &b) {
  return a.reduced == b.reduced &&
         std::ranges::equal(a.axes.begin(), a.axes.end() - 1, b.axes.begin(), b.axes.end() - 1);
}

bool canBeSiblings(const Product &earlier, const Product &later) {
  const auto formOf = [](const Product &product) {
    return describe(analyzeOperand(product.rhs), product.reduced[0]);
  };
  if (later.lhs != earlier.lhs || !haveSameRows(earlier, later) || formOf(earlier) != formOf(later))
    return false;
  return std::ranges::all_of(collect(later.expressions(), Op::Load), [&](const Expr &load) {
    return std::ranges::all_of(earlier.epilogue, [&](const Store &store) {
      return store.buffer != load.source() ||
             (later.axes == earlier.axes && store.offset == offsetOf(load) &&
              store.predicate.is(1));
    });
  });
}

std::string kernelName(const Product &product, const Gemm &gemm) {
  return std::string(gemm.isInteger() ? "int8_" : "") + (product.im2col ? "conv" : "matmul");
}

bool isWorthStoring(const Expr &element, const Expr &size) {
  if (!isKnownWhenCompiling(element) || !size.isConstant())
    return false;
  int64_t loaded = 0;
  for (const Value &source : loadedValues({element}))
    loaded += source.constant()->size();
  return provably(size <= std::max(elementsAlwaysStored, loaded * mostGrowthOfWeights));
}

} // namespace modelc
