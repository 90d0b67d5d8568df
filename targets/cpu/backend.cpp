#include "cpu/backend.h"

#include "cpu/attention/attention.h"
#include "cpu/conv/narrow_groups.h"
#include "cpu/loops/loops.h"
#include "cpu/products.h"
#include "fusion/gemm.h"

namespace modelc::cpu {
namespace {

Recipes recipesFor(const FusedKernel &kernel, const ScheduleContext &context) {
  if (kernel.as<Attention>())
    return attentionRecipes(kernel, context);
  const Product *product = kernel.as<Product>();
  if (product && hasNarrowGroups(*product, context.machine.vectors))
    return {narrowGroupsRecipe(kernel, context)};
  if (kernel.as<Siblings>() || (product && asGemm(*product)))
    return productRecipes(kernel, context);
  return {loopsRecipe(product ? product->asLoops() : *kernel.as<Loops>(), context)};
}

class CpuBackend final : public Backend {
public:
  CpuBackend(const Levels &levels, KernelPipeline pipeline, const Tuning &tuning)
      : target(passTargetFor(levels)), pipeline(std::move(pipeline)) {
    for (const auto &[machine, bases] : levels)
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

PassTarget passTargetFor(const Levels &levels) {
  return {.name = "cpu", .machine = levels.back().machine, .refuseAttention = refuseAttention};
}

std::unique_ptr<Backend> makeBackend(const Levels &levels, KernelPipeline pipeline,
                                     const Tuning &tuning) {
  return std::make_unique<CpuBackend>(levels, std::move(pipeline), tuning);
}

} // namespace modelc::cpu
