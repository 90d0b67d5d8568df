// What the simulator makes of dynamic shared memory and of programmatic dependent launch.
#include "targets/cuda/simulator/gpu.h"

#include <catch2/matchers/catch_matchers_string.hpp>

namespace modelc::cuda::simulation {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("over 48 KB of shared memory must be allowed, exist, and come with the launch") {
  const Gpu gpu(R"(
    extern "C" __global__ void large() {
      MODELC_DYNAMIC_SHARED(float, tile, 15000, 16);
      tile.store(14999, 1);
    }
    MODELC_KERNEL(large))",
                {.architecture = "sm_86"});
  const Cuda &cuda = gpu.cuda;
  FunctionHandle large = nullptr;
  cuda.require(cuda.cuModuleGetFunction(&large, gpu.module, "large"));
  const auto allow = [&](int bytes) {
    return cuda.describe(
        cuda.cuFuncSetAttribute(large, FunctionAttribute::MaxDynamicSharedBytes, bytes));
  };
  const auto runWith = [&](unsigned bytes) {
    const Result result =
        cuda.cuLaunchKernel(large, 1, 1, 1, 1, 1, 1, bytes, gpu.stream, nullptr, nullptr);
    return cuda.describe(result == Result::Success ? cuda.cuStreamSynchronize(gpu.stream) : result);
  };
  CHECK_THAT(runWith(60016), ContainsSubstring("may take 49152 bytes"));
  CHECK_THAT(allow(100 << 10), ContainsSubstring("at most 101376 bytes"));
  CHECK(allow(60016) == "ok");
  CHECK(runWith(60016) == "ok");
  CHECK_THAT(runWith(60000), ContainsSubstring("'tile' ends at byte 60016"));
}

TEST_CASE("a kernel that starts early must wait before it touches memory, or exits") {
  const auto outcome = [](const char *architecture, long long mode) {
    const Gpu gpu(R"(
      extern "C" __global__ void late(int *out_, long long mode) {
        if (mode == 0)
          awaitPreviousKernel();
        if (mode < 2)
          Global<int>(out_, "out", 1).store(0, 1);
      }
      MODELC_KERNEL(late))",
                  {.architecture = architecture});
    const Cuda &cuda = gpu.cuda;
    DeviceAddress out = gpu.allocate<int>(1);
    void *parameters[] = {&out, &mode};
    KernelNode node{nullptr, {1, 1, 1}, {1, 1, 1}, 0, parameters};
    cuda.require(cuda.cuModuleGetFunction(&node.function, gpu.module, "late"));
    GraphHandle graph = nullptr;
    NodeHandle first = nullptr, second = nullptr;
    cuda.require(cuda.cuGraphCreate(&graph, 0));
    cuda.require(cuda.cuGraphAddKernelNode_v2(&first, graph, nullptr, 0, &node));
    cuda.require(cuda.cuGraphAddKernelNode_v2(&second, graph, nullptr, 0, &node));
    const Edge edge{.fromPort = Edge::programmatic, .type = Edge::programmatic};
    if (const Result result = cuda.cuGraphAddDependencies_v2(graph, &first, &second, &edge, 1);
        result != Result::Success)
      return cuda.describe(result);
    ExecutableHandle executable = nullptr;
    cuda.require(cuda.cuGraphInstantiateWithFlags(&executable, graph, 0));
    cuda.require(cuda.cuGraphLaunch(executable, gpu.stream));
    return cuda.describe(cuda.cuStreamSynchronize(gpu.stream));
  };
  CHECK(outcome("sm_90", 0) == "ok");
  CHECK_THAT(outcome("sm_90", 1), ContainsSubstring("'out' is used before the previous kernel"));
  CHECK_THAT(outcome("sm_90", 2), ContainsSubstring("exits before the previous kernel"));
  CHECK_THAT(outcome("sm_80", 0), ContainsSubstring("needs sm_90"));
}

} // namespace modelc::cuda::simulation
