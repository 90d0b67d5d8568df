#include "cpu/backend.h"

#include "cpu/attention/attention.h"
#include "cpu/loops/loops.h"
#include "cpu/products.h"
#include "fusion/gemm.h"

namespace modelc::cpu {
namespace {

Recipes recipesFor(const FusedKernel &kernel, const ScheduleContext &context) {
  if (kernel.as<Attention>())
    return attentionRecipes(kernel, context);
  const Product *product = kernel.as<Product>();
  if (kernel.as<Siblings>() || (product && asGemm(*product)))
    return productRecipes(kernel, context);
  return {loopsRecipe(product ? product->asLoops() : *kernel.as<Loops>(), context)};
}

class CpuBackend final : public Backend {
public:
  CpuBackend(PassTarget given, KernelPipeline pipeline, Tuning tuning)
      : target(std::move(given)), pipeline(std::move(pipeline)),
        schedules{target.machine, recipesFor, std::move(tuning)} {}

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
  ScheduleTarget schedules;
};

} // namespace

PassTarget passTargetFor(Machine machine) {
  return {.name = "cpu", .machine = std::move(machine), .refuseAttention = refuseAttention};
}

std::unique_ptr<Backend> makeBackend(PassTarget target, KernelPipeline pipeline, Tuning tuning) {
  return std::make_unique<CpuBackend>(std::move(target), std::move(pipeline), std::move(tuning));
}

} // namespace modelc::cpu
