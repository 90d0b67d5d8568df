#include "cuda/schedules/attention.h"

#include "cuda/schedules/flash_attention.h"
#include "cuda/schedules/split_attention.h"
#include "ir/expr/index.h"

#include <fmt/format.h>

namespace modelc::cuda {
namespace {

/// With wider heads, the sums would not fit into registers.
constexpr int64_t widestHead = 256;
/// Fewer queries would leave a tile of tensor cores nearly empty.
constexpr int64_t fewestTiledQueries = 4;
/// Up to this many make one block for each head, which is too few for a long cache.
constexpr int64_t queriesOfOneBlock = 16, longCache = 1024;

Expr isDecoding(const Gemm &output) {
  return (output.rowCount() < fewestTiledQueries) |
         ((output.rowCount() <= queriesOfOneBlock) & (output.depth() >= longCache));
}

} // namespace

Refusal refuseAttention(const Machine &gpu, const PrecisionOptions &options,
                        const FusedKernel &kernel) {
  const Attention &attention = *kernel.as<Attention>();
  const Gemm scores = asGemm(attention.scores).value(), output = asGemm(attention.output).value();
  const auto fits = [](const Expr &width) {
    return width.isConstant() && provably(width <= widestHead);
  };
  if (attention.scores.precision != attention.output.precision)
    return "its products differ in precision";
  if (attention.output.precision != Precision::Fp32 && !ownPrecision(attention.output) &&
      options.keepsInFp32(kernel.origins))
    return "--keep-fp32 names one of its nodes";
  if (!asSoftmax(attention.softmax) || !scores.epilogue.front().predicate.is(1))
    return "more than a softmax lies between its products";
  if (!fits(scores.depth()) || !fits(output.columnCount()))
    return fmt::format("its heads are dynamic, or wider than {}", widestHead);
  if (!asGroupedAttention(attention) && !suitsFlashAttention(attention, gpu))
    return "its products sum over several axes";
  return std::nullopt;
}

Recipes attentionRecipes(const FusedKernel &kernel, const ScheduleContext &context) {
  const Attention &attention = *kernel.as<Attention>();
  const std::optional<GroupedAttention> grouped = asGroupedAttention(attention);
  if (!grouped)
    return {flashAttentionRecipe(kernel, context)};

  OperandPacker packer(kernel);
  const Expr decodes = isDecoding(asGemm(attention.output).value());
  Recipes recipes;
  if (!decodes.is(0))
    recipes.emplace_back(splitAttentionRecipe(*grouped, true, context, packer)).guard = decodes;
  if (!decodes.is(1))
    recipes.push_back(suitsFlashAttention(attention, context.machine)
                          ? flashAttentionRecipe(kernel, context)
                          : splitAttentionRecipe(*grouped, false, context, packer));
  return recipes;
}

} // namespace modelc::cuda
