// Mistakes in kernels that the simulator reports.

#include "targets/cuda/simulator/gpu.h"

#include <catch2/matchers/catch_matchers_string.hpp>

namespace modelc::cuda::simulation {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;

TEST_CASE("an overrun into the next tensor of an arena is caught") {
  const Gpu gpu;
  const DeviceAddress arena = gpu.upload(std::vector<float>(300));
  const DeviceAddress in = arena + 200 * sizeof(float);
  CHECK_THAT(gpu.run("copy", 2, 50, {in, arena, 100, 1}),
             StartsWith("CUDA_ERROR_ILLEGAL_ADDRESS: kernel 'copy', block 1, thread 49: "
                        "out-of-bounds store of 4 bytes at index 100 of 'out', which has 100 "
                        "elements (model.cu:"));
}

TEST_CASE("bounds are checked at both ends, for vectors, and in shared memory") {
  Gpu gpu;
  DeviceAddress data = gpu.allocate<float>(16);
  CHECK_THAT(gpu.run("copy", 1, 1, {data, data + 16, 4, -1ULL}),
             ContainsSubstring("out-of-bounds store of 4 bytes at index -1 of 'out'"));

  for (const unsigned count : {3, 7}) {
    gpu.reset();
    data = gpu.allocate<float>(16);
    CHECK_THAT(gpu.run("copyVector", 1, 1, {data, data, count, count - 3}),
               ContainsSubstring("out-of-bounds load of 16 bytes"));
  }

  gpu.reset();
  CHECK_THAT(gpu.run("readShared", 1, 1, {gpu.allocate<float>(1), 4}),
             ContainsSubstring("out-of-bounds load of 4 bytes at index 4 of 'scratch'"));
}

TEST_CASE("a vector load must be aligned, by its address rather than its index") {
  Gpu gpu;
  DeviceAddress data = gpu.allocate<float>(16);
  CHECK(gpu.run("copyVector", 1, 1, {data + 8, data, 8, 2}) == "ok");
  CHECK_THAT(gpu.run("copyVector", 1, 1, {data, data, 8, 2}),
             StartsWith("CUDA_ERROR_MISALIGNED_ADDRESS: kernel 'copyVector', block 0, thread 0: "
                        "misaligned load of 16 bytes at index 2 of 'in'"));

  gpu.reset();
  data = gpu.allocate<float>(16);
  CHECK_THAT(gpu.run("copyVector", 1, 1, {data + 4, data, 8, 0}),
             ContainsSubstring("misaligned load of 16 bytes at index 0"));

  gpu.reset();
  data = gpu.allocate<float>(16);
  CHECK_THAT(gpu.run("copy", 1, 1, {data + 2, data, 1, 0}),
             ContainsSubstring("'in' is misaligned for its 4-byte elements"));
}

TEST_CASE("a tensor must lie inside one live allocation") {
  Gpu gpu;
  DeviceAddress data = gpu.allocate<float>(8);
  CHECK_THAT(gpu.run("copy", 1, 1, {data, data + 4, 8, 0}),
             ContainsSubstring("'out' needs 32 bytes at offset 4 of an allocation of 32 bytes"));

  gpu.reset();
  data = gpu.allocate<float>(8);
  gpu.cuda.require(gpu.cuda.cuMemFree_v2(data));
  CHECK_THAT(gpu.run("copy", 1, 1, {data, gpu.allocate<float>(8), 8, 0}),
             ContainsSubstring("'in' is in an allocation that has been freed"));

  gpu.reset();
  int onHost = 0;
  CHECK_THAT(gpu.run("race", 1, 1, {reinterpret_cast<DeviceAddress>(&onHost)}),
             ContainsSubstring("which is not device memory"));
}

TEST_CASE("all threads of a block must reach the same barrier") {
  Gpu gpu;
  CHECK(gpu.run("barrierBelow", 2, 70, {70}) == "ok");
  CHECK(gpu.run("barrierBelow", 2, 1, {1}) == "ok");
  CHECK_THAT(gpu.run("barrierBelow", 2, 64, {5}),
             StartsWith("CUDA_ERROR_LAUNCH_FAILED: kernel 'barrierBelow', block 0, thread 5: "
                        "divergent barrier: this thread has exited, but thread 0 waits at the "
                        "barrier on line"));

  for (const ThreadOrder order : {ThreadOrder::Forward, ThreadOrder::Reverse}) {
    gpu.simulator.setOrder(order);
    for (const char *kernel : {"barrierBelow", "twoBarriers"}) {
      for (const unsigned limit : {1, 32, 64}) {
        gpu.reset();
        CHECK_THAT(gpu.run(kernel, 1, 65, {limit}), ContainsSubstring("divergent barrier"));
      }
    }
  }
}

TEST_CASE("all 32 lanes of a warp must reach a shuffle") {
  Gpu gpu;
  CHECK(gpu.run("shuffleBelow", 1, 64, {32, 1}) == "ok");
  CHECK_THAT(gpu.run("shuffleBelow", 1, 64, {40, 1}),
             ContainsSubstring("thread 40: divergent shuffle: this thread has exited"));
  gpu.reset();
  CHECK_THAT(gpu.run("shuffleBelow", 1, 48, {48, 1}), ContainsSubstring("needs a full warp"));
  gpu.reset();
  CHECK_THAT(gpu.run("shuffleBelow", 1, 64, {64, 32}), ContainsSubstring("outside the warp"));
}

TEST_CASE("an integer division by zero is a fault, not a crash") {
  const Gpu gpu;
  const DeviceAddress out = gpu.allocate<long long>(1);
  CHECK(gpu.run("divide", 1, 1, {out, 40, 8}) == "ok");
  CHECK(gpu.download<long long>(out, 1)[0] == 5);
  CHECK_THAT(gpu.run("divide", 1, 1, {out, 40, 0}), ContainsSubstring("division by zero"));
}

TEST_CASE("a fault names its line") {
  const Gpu gpu(R"(
#line 100
    extern "C" __global__ void overrun() {
      MODELC_SHARED(int, one, 1);
      one.store(1, 0);
    }
    MODELC_KERNEL(overrun))");
  CHECK_THAT(gpu.run("overrun", 1, 1, {}), EndsWith("(model.cu:102)"));
}

TEST_CASE("a fault surfaces at the next wait, and sticks until the context is released") {
  Gpu gpu;
  const Cuda &cuda = gpu.cuda;
  CHECK(gpu.launch("race", 1, 1, {0}) == Result::Success);
  const std::string fault = cuda.describe(cuda.cuStreamSynchronize(gpu.stream));
  CHECK_THAT(fault, StartsWith("CUDA_ERROR_ILLEGAL_ADDRESS: kernel 'race'"));

  DeviceAddress address = 0;
  CHECK(cuda.describe(cuda.cuStreamSynchronize(gpu.stream)) == fault);
  CHECK(cuda.describe(cuda.cuMemAlloc_v2(&address, 4)) == fault);
  gpu.reset();
  CHECK(gpu.run("race", 1, 1, {gpu.allocate<int>(1)}) == "ok");
}

} // namespace modelc::cuda::simulation
