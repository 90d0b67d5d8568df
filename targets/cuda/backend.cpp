#include "cuda/backend.h"

#include "cuda/estimate.h"
#include "cuda/schedules/access.h"
#include "cuda/schedules/attention.h"
#include "cuda/schedules/loops.h"
#include "cuda/schedules/product.h"
#include "cuda/schedules/sequence.h"
#include "cuda/schedules/trees.h"
#include "cuda/size_table.h"
#include "support/error.h"
#include "support/text.h"

namespace modelc::cuda {
namespace {

/// A kernel's parameters may take 4 kB on every architecture.
constexpr size_t mostLaunchArguments = 512;

Recipes recipesFor(const FusedKernel &kernel, const ScheduleContext &context) {
  if (kernel.as<Attention>())
    return attentionRecipes(kernel, context);
  if (kernel.as<Sequence>())
    return {sequenceRecipe(kernel, context)};
  if (kernel.as<Trees>())
    return treeRecipes(kernel);
  if (kernel.as<Product>())
    return productRecipes(kernel, context);
  OperandPacker packer(kernel);
  return loopsRecipes(*kernel.as<Loops>(), context, packer);
}

/// Fusion bounds the tensors of a kernel, but one size may depend on any number of dimensions.
void checkArguments(const Call &call) {
  forEachLaunch(call, [&](const Launch &launch) {
    if (const size_t count = launch.kernel->argumentCount(); count > mostLaunchArguments)
      throw modelError("node '{}' ({}) needs {} tensors and sizes, but a GPU kernel takes only {}",
                       printable(call.origins.back().name), call.origins.back().opType, count,
                       mostLaunchArguments)
          .withNote("fix some dynamic dimensions with --dim or --shape, or move the node to the "
                    "CPU with --place");
  });
}

class CudaBackend final : public Backend {
public:
  CudaBackend(PassTarget given, KernelPipeline pipeline, Tuning tuning)
      : target(std::move(given)), pipeline(std::move(pipeline)),
        schedules{target.machine, recipesFor, std::move(tuning), wideAccessBytes} {}

  std::string_view name() const override { return target.name; }
  Device device() const override { return Device::Cuda; }
  bool updatesInPlace() const override { return true; }

  Refusal refuseNode(const Node &node) const override {
    if (operationName(node) == "NonMaxSuppression")
      return "NonMaxSuppression picks a few boxes at a time, and each step would wait for the host";
    return whyNoCodeFor(device(), node);
  }

  LoweredRegion compile(const Region &region) const override {
    LoweredRegion lowered = lower(pipeline(region, target), device(), {&schedules, 1});
    passSizesInTable(lowered.steps, steadyDimensions(region.states));
    const GpuModel &gpu = usualGpuOf(target.machine.architecture);
    forEachStep(lowered.steps, [&](Step &step) {
      if (auto *call = std::get_if<CallStep>(&step.kind)) {
        checkArguments(call->call);
        lowered.remarks = concat(std::move(lowered.remarks), estimateLaunches(call->call, gpu));
      }
    });
    return lowered;
  }

private:
  PassTarget target;
  KernelPipeline pipeline;
  ScheduleTarget schedules;
};

} // namespace

PassTarget passTargetFor(const Machine &gpu, const PrecisionOptions &precision) {
  return {"cuda", gpu, precision, std::bind_front(refuseAttention, gpu, precision)};
}

std::unique_ptr<Backend> makeBackend(PassTarget target, KernelPipeline pipeline, Tuning tuning) {
  return std::make_unique<CudaBackend>(std::move(target), std::move(pipeline), std::move(tuning));
}

} // namespace modelc::cuda
