#include "cpu/backend.h"

#include "cpu/conv/exact_zeros.h"
#include "cpu/schedules.h"
#include "fusion/passes/attention.h"
#include "plan/lower.h"

#include <algorithm>

namespace modelc::cpu {
namespace {

/// The scores and their softmax take turns in one block of float32 scratch.
bool passesFloats(const FusedKernel &attention) {
  return arithmeticType(attention.feeders[0].stores[0].buffer.dtype()) == DType::Float32 &&
         arithmeticType(attention.feeders[1].sweptStores[0].buffer.dtype()) == DType::Float32;
}

class CpuBackend final : public Backend {
public:
  CpuBackend(Options options, Fusion fusion) : options(options), fusion(std::move(fusion)) {}

  std::string_view name() const override { return "cpu"; }
  Device device() const override { return Device::Host; }

  std::optional<std::string> refuseNode(const Node &node) const override {
    return whyNoCodeFor(device(), node);
  }

  Steps compile(const Region &region) const override {
    std::vector<FusedStep> steps = fusion(region);
    if (options.chainsAttention)
      chainAttention(steps, region.outputs, passesFloats);
    const Origins exact = convolutionsNeedingExactZeros(region.nodes);
    return lowerToSteps(steps, device(), [&](const FusedKernel &kernel) {
      std::optional<std::vector<Call>> calls;
      if (options.usesWinograd &&
          std::ranges::find_first_of(kernel.origins, exact) == kernel.origins.end())
        calls = scheduleWinograd(kernel, options.unit);
      return calls ? std::move(*calls) : schedule(kernel, options.unit);
    });
  }

private:
  Options options;
  Fusion fusion;
};

} // namespace

std::vector<Call> schedule(const FusedKernel &kernel, VectorUnit unit) {
  if (!kernel.feeders.empty())
    return scheduleAttention(kernel, unit);
  if (const std::optional<Gemm> gemm = asGemm(kernel))
    return scheduleGemm(kernel, *gemm, unit);
  const FusedKernel loops = prepareLoops(kernel);
  std::optional<Variant> variant =
      sweepsAlongRows(loops) ? scheduleRows(loops, unit) : scheduleWindows(loops, unit);
  return {Call{{variant ? std::move(*variant) : scheduleLoops(loops, unit)},
               kernel.origins,
               kernel.flops()}};
}

std::unique_ptr<Backend> makeBackend(Options options, Fusion fusion) {
  return std::make_unique<CpuBackend>(options, std::move(fusion));
}

} // namespace modelc::cpu
