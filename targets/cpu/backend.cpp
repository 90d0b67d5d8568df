#include "cpu/backend.h"

#include "cpu/attention/attention.h"
#include "cpu/conv/chain.h"
#include "cpu/conv/float_sums.h"
#include "cpu/conv/integer_winograd.h"
#include "cpu/conv/narrow_groups.h"
#include "cpu/loops/loops.h"
#include "cpu/products.h"
#include "cpu/trees/trees.h"
#include "fusion/gemm.h"
#include "ir/expr/product_operand.h"

namespace modelc::cpu {
namespace {

/// They buy speed with code or memory, or serve only threads and vectors.
std::vector<std::string> passesUnsuitedToScalars() {
  return {"attention",        "widen-halves",    "winograd",     "skip-padding",
          "split-reductions", "chain-depthwise", "join-siblings"};
}

/// A microcontroller takes only the schedules whose code is short, and keeps bytes as bytes.
Recipes scalarRecipesFor(const FusedKernel &kernel, const ScheduleContext &context) {
  if (kernel.as<Trees>())
    return treeRecipes(kernel, context);
  const Product *product = kernel.as<Product>();
  if (product && asGemm(*product))
    return productRecipes(kernel, context);
  return {loopsRecipe(product ? product->asLoops() : *kernel.as<Loops>(), context)};
}

Recipes recipesFor(const FusedKernel &kernel, const ScheduleContext &context) {
  if (context.machine.vectors.isScalar())
    return scalarRecipesFor(kernel, context);
  if (kernel.as<Attention>())
    return attentionRecipes(kernel, context);
  if (kernel.as<Trees>())
    return treeRecipes(kernel, context);
  if (kernel.as<Chain>())
    return {chainRecipe(kernel, context)};
  const Product *product = kernel.as<Product>();
  if (product && hasNarrowGroups(*product, context.machine))
    return {narrowGroupsRecipe(kernel, context)};
  if (std::optional<Recipe> winograd = integerWinogradRecipe(kernel, context))
    return {std::move(*winograd)};
  if (kernel.as<Siblings>() || (product && asGemm(*product)))
    return productRecipes(kernel, context);
  return {loopsRecipe(product ? withFloatSums(*product).asLoops() : *kernel.as<Loops>(), context)};
}

/// Quantized weights are smaller as they are, and what no tile suits is not bound by arithmetic.
bool gainsFromRounding(const Product &product) {
  const std::optional<Gemm> gemm = asGemm(product);
  return gemm && !analyzeOperand(gemm->rhs).isQuantized;
}

class CpuBackend final : public Backend {
public:
  CpuBackend(PassTarget given, const Levels &levels, KernelPipeline pipeline)
      : target(std::move(given)), pipeline(std::move(pipeline)) {
    for (const auto &[machine, bases, tuning] : levels)
      schedules.push_back(
          {.machine = machine, .recipesFor = recipesFor, .tuning = tuning, .bases = bases});
  }

  std::string_view name() const override { return target.name; }
  Device device() const override { return Device::Host; }
  bool updatesInPlace() const override { return true; }

  Refusal refuseNode(const Node &node) const override { return whyNoCodeFor(device(), node); }

  LoweredRegion compile(const Region &region) const override {
    return lower(pipeline(region, target), device(), schedules);
  }

private:
  PassTarget target;
  KernelPipeline pipeline;
  std::vector<ScheduleTarget> schedules;
};

} // namespace

PassTarget passTargetFor(const Levels &levels, PrecisionOptions precision) {
  Machine machine = levels.back().machine;
  // They flush subnormal numbers, so even a bfloat16 model gets them only if the user asks.
  if (precision.wanted == Precision::Fp32)
    std::erase_if(machine.dots, [](const DotInstruction &dot) { return isFloat(dot.sum); });
  const bool isScalar = machine.vectors.isScalar();
  return {.name = "cpu",
          .machine = std::move(machine),
          .precision = std::move(precision),
          .refuseAttention = refuseAttention,
          .gainsFromRounding = gainsFromRounding,
          .narrowsAttention = false,
          .unsuitedPasses = isScalar ? passesUnsuitedToScalars() : std::vector<std::string>()};
}

std::unique_ptr<Backend> makeBackend(PassTarget target, const Levels &levels,
                                     KernelPipeline pipeline) {
  return std::make_unique<CpuBackend>(std::move(target), levels, std::move(pipeline));
}

} // namespace modelc::cpu
