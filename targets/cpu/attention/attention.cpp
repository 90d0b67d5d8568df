#include "cpu/attention/attention.h"

#include "cpu/attention/decoding.h"
#include "cpu/attention/flash.h"
#include "cpu/attention/whole_rows.h"
#include "ir/expr/index.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <fmt/format.h>

namespace modelc::cpu {
namespace {

bool isContiguous(const Expr &element, const Expr &along) {
  const Expr stored = analyzeOperand(element).stored;
  return stored.op() == Op::Load && strideOf(offsetOf(stored), along) == 1;
}

/// Narrows each row's range of keys to those that the data of its masks leaves, which a preparation
/// finds once for all layers. A row that has none keeps its range, and so comes out as it would.
void skipMaskedKeys(GroupedAttention &attention, OperandPacker &packer) {
  const Expr isMasked = attention.isMaskedByData();
  if (isMasked.is(0))
    return;
  const Expr &key = attention.key;
  const Expr isSeen = (!isMasked) & (key >= attention.firstKey) & (key < attention.endKey);
  Exprs axes = axesUsed(isSeen, attention.outerAxes());
  const auto extreme = [&](Op op, int64_t otherwise) {
    return Accumulator::of(op, select(isSeen, cast(DType::Int32, key), otherwise),
                           std::string(spelling(op)));
  };
  const Accumulator first = extreme(Op::Min, INT32_MAX), last = extreme(Op::Max, -1);
  const Expr seesAny = last.variable >= 0, row = 2 * offsetAlong(axes);
  axes = concat({attention.anyRow()}, axes);
  const Value ranges = packer.uninitialized(DType::Int32, concat(extentsOf(axes), {2}), "keys");
  packer.prepare(
      {.axes = axes,
       .reduced = {key},
       .reductions = {{first, last}},
       .stores = {
           {ranges, row, select(seesAny, first.variable, cast(DType::Int32, attention.firstKey))},
           {ranges, row + 1,
            select(seesAny, last.variable + 1, cast(DType::Int32, attention.endKey))}}});
  attention.firstKey = cast(DType::Index, ranges.at(row));
  attention.endKey = cast(DType::Index, ranges.at(row + 1));
}

} // namespace

Refusal refuseAttention(const FusedKernel &kernel) {
  // The scores and the probabilities take turns in one block of float32 scratch.
  const Attention &attention = *kernel.as<Attention>();
  for (const Value &tensor : {attention.scoreTensor(), attention.probabilities()})
    if (arithmeticType(tensor.dtype()) != DType::Float32)
      return fmt::format("its softmax is in {}", tensor.dtype());
  return std::nullopt;
}

Recipes attentionRecipes(const FusedKernel &kernel, const ScheduleContext &context) {
  OperandPacker packer(kernel);
  std::optional<GroupedAttention> grouped = asGroupedAttention(*kernel.as<Attention>());
  if (!grouped || !isContiguous(grouped->keyElement, grouped->feature) ||
      !isContiguous(grouped->valueElement, grouped->column))
    return wholeRowRecipes(kernel, packer, context);

  skipMaskedKeys(*grouped, packer);
  Recipes recipes{decodingRecipe(*grouped, packer, context)};
  if (recipes.front().guard.is(1))
    return recipes;
  const bool skipsKeys = !grouped->firstKey.is(0) || grouped->endKey != grouped->key.extent();
  if (skipsKeys)
    return concat(recipes, {flashRecipe(*grouped, packer, context)});
  return concat(recipes, {wholeRowRecipes(kernel, packer, context).back()});
}

} // namespace modelc::cpu
