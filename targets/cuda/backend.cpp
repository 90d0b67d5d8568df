#include "cuda/backend.h"

#include "cuda/schedules/attention.h"
#include "cuda/schedules/scheduler.h"
#include "fusion/passes/absorb_scales.h"
#include "fusion/passes/attention.h"
#include "fusion/passes/merge_products.h"
#include "fusion/precision.h"
#include "ir/expr/shape.h"
#include "plan/lower.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

bool isLoop(const FusedStep &step) {
  const auto *control = std::get_if<FusedControl>(&step);
  return control && control->node.as<Loop>();
}

class CudaBackend final : public Backend {
public:
  CudaBackend(Options options, Fusion fusion, Layouts &layouts)
      : options(std::move(options)), fusion(std::move(fusion)), layouts(layouts) {}

  std::string_view name() const override { return "cuda"; }
  Device device() const override { return Device::Cuda; }

  std::optional<std::string> refuseNode(const Node &node) const override {
    if (operationName(node) == "NonMaxSuppression")
      return "NonMaxSuppression picks one box at a time, and each step would wait for the host";
    return whyNoCodeFor(device(), node);
  }

  Steps compile(const Region &region) const override {
    const Values ports = concat(region.inputs, region.outputs);
    const std::unordered_set<Value> boundary(ports.begin(), ports.end());
    std::vector<FusedStep> steps = fusion(region);
    if (options.absorbsScales)
      absorbScales(steps, region.outputs, boundary, options);
    if (options.mergesProducts)
      mergeProducts(steps, options);
    if (options.chainsAttention)
      chainAttention(steps, region.outputs, [&](const FusedKernel &kernel) {
        return canScheduleAttention(kernel, options);
      });
    narrowStorage(steps, boundary, options, layouts);
    KernelScheduler scheduler(options, boundary, std::ranges::none_of(steps, isLoop));
    return lowerToSteps(steps, device(), std::ref(scheduler));
  }

private:
  Options options;
  Fusion fusion;
  Layouts &layouts;
};

} // namespace

std::unique_ptr<Backend> makeBackend(Options options, Fusion fusion, Layouts &layouts) {
  return std::make_unique<CudaBackend>(std::move(options), std::move(fusion), layouts);
}

} // namespace modelc::cuda
