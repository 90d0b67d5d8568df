// The rules of the driver API, and the life of a simulator.

#include "targets/cuda/simulator/gpu.h"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <cerrno>
#include <cstdlib>
#include <optional>
#include <thread>
#include <unistd.h>

namespace modelc::cuda::simulation {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr std::string_view noKernels;

/// Sets an environment variable until the end of the scope.
class ScopedVariable {
public:
  ScopedVariable(const char *name, const char *value) : name(name) {
    if (const char *old = std::getenv(name))
      previous = old;
    setenv(name, value, 1);
  }
  ScopedVariable(const ScopedVariable &) = delete;
  ScopedVariable &operator=(const ScopedVariable &) = delete;
  ~ScopedVariable() {
    if (previous)
      setenv(name, previous->c_str(), 1);
    else
      unsetenv(name);
  }

private:
  const char *name;
  std::optional<std::string> previous;
};

} // namespace

TEST_CASE("without a stream synchronization a result does not arrive") {
  const Gpu gpu;
  const Cuda &cuda = gpu.cuda;
  const DeviceAddress out = gpu.allocate<int>(1);
  int result = -1;
  cuda.require(gpu.launch("race", 1, 8, {out}));
  cuda.require(cuda.cuMemcpyDtoHAsync_v2(&result, out, sizeof result, gpu.stream));
  CHECK(result == -1);
  cuda.require(cuda.cuStreamSynchronize(nullptr));
  CHECK(result == -1);
  cuda.require(cuda.cuStreamSynchronize(gpu.stream));
  CHECK(result == 7);
}

TEST_CASE("an upload reads its source as late as it may") {
  const Gpu gpu(noKernels);
  const DeviceAddress address = gpu.allocate<int>(1);
  int source = 1;
  gpu.cuda.require(gpu.cuda.cuMemcpyHtoDAsync_v2(address, &source, sizeof source, gpu.stream));
  source = 2;
  CHECK(gpu.download<int>(address, 1)[0] == 2);
}

TEST_CASE("the default stream is ordered with blocking streams only") {
  const Gpu gpu(noKernels);
  const Cuda &cuda = gpu.cuda;
  StreamHandle blocking = nullptr;
  cuda.require(cuda.cuStreamCreate(&blocking, 0));
  const DeviceAddress address = gpu.allocate<int>(2);
  int result = 0;
  cuda.require(cuda.cuMemsetD32Async(address, 1, 1, blocking));
  cuda.require(cuda.cuMemsetD32Async(address, 2, 1, gpu.stream));
  cuda.require(cuda.cuMemcpyDtoDAsync_v2(address + 4, address, 4, nullptr));
  cuda.require(cuda.cuMemcpyDtoHAsync_v2(&result, address + 4, 4, blocking));
  cuda.require(cuda.cuStreamSynchronize(blocking));
  CHECK(result == 1);
  CHECK(gpu.download<int>(address, 2) == std::vector{2, 1});
}

TEST_CASE("the host cannot read device memory") {
  const Gpu gpu(noKernels);
  // A system call reports a bad pointer where a load would crash.
  const auto *pointer = reinterpret_cast<const char *>(gpu.upload(std::vector{'/', '\0'}));
  const int error = access(pointer, F_OK) == 0 ? 0 : errno;
  CHECK(error == EFAULT);
}

TEST_CASE("bad copies and frees are refused") {
  const Gpu gpu(noKernels);
  const Cuda &cuda = gpu.cuda;
  DeviceAddress address = gpu.allocate<int>(4);
  std::vector<int> host(5);
  CHECK(cuda.describe(cuda.cuMemcpyHtoDAsync_v2(address, host.data(), 20, gpu.stream)) ==
        "CUDA_ERROR_INVALID_VALUE: the destination needs 20 bytes at offset 0 of an allocation of "
        "16 bytes");
  CHECK(cuda.cuMemcpyDtoHAsync_v2(host.data(), address + 4, 16, gpu.stream) ==
        Result::InvalidValue);
  CHECK(cuda.cuMemcpyDtoDAsync_v2(address + 4, address, 8, gpu.stream) == Result::InvalidValue);
  CHECK(cuda.cuMemsetD32Async(address + 2, 0, 1, gpu.stream) == Result::InvalidValue);
  CHECK(cuda.cuMemFreeHost(host.data()) == Result::InvalidValue);
  CHECK(cuda.cuMemFree_v2(address + 4) == Result::InvalidValue);
  CHECK(cuda.cuMemFree_v2(address) == Result::Success);
  CHECK(cuda.cuMemFree_v2(address) == Result::InvalidValue);
  CHECK(cuda.cuMemAlloc_v2(&address, 0) == Result::InvalidValue);
  CHECK(cuda.cuMemAlloc_v2(&address, size_t{1} << 50) == Result::OutOfMemory);
}

TEST_CASE("bad launches are refused") {
  const Gpu gpu;
  const Cuda &cuda = gpu.cuda;
  CHECK(cuda.describe(gpu.launch("copy", 1, 65, {0, 0, 0, 0})) ==
        "CUDA_ERROR_INVALID_VALUE: kernel 'copy' takes 1 to 64 threads per block, not 65");
  CHECK(gpu.run("barrierBelow", 1, 1024, {0}) == "ok");
  CHECK(gpu.launch("barrierBelow", 1, 1025, {0}) == Result::InvalidValue);
  CHECK(gpu.launch("barrierBelow", 1, 0, {0}) == Result::InvalidValue);
  CHECK(gpu.launch("barrierBelow", 0, 1, {0}) == Result::InvalidValue);
  CHECK(gpu.launch("barrierBelow", 1U << 31, 1, {0}) == Result::InvalidValue);
  CHECK(gpu.launch("barrierBelow", 1, 1, {}) == Result::InvalidValue);
  CHECK(gpu.simulator.statistics().launches == 1);

  FunctionHandle function = nullptr;
  CHECK(cuda.describe(cuda.cuModuleGetFunction(&function, gpu.module, "absent")) ==
        "CUDA_ERROR_NOT_FOUND: model.cu has no kernel 'absent'");
  cuda.require(cuda.cuStreamDestroy_v2(gpu.stream));
  CHECK(gpu.launch("barrierBelow", 1, 1, {0}) == Result::InvalidHandle);

  cuda.require(cuda.cuModuleGetFunction(&function, gpu.module, "race"));
  cuda.require(cuda.cuModuleUnload(gpu.module));
  CHECK(cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr) ==
        Result::InvalidHandle);
}

TEST_CASE("a call needs a live context that is current on its own thread") {
  const Gpu gpu(noKernels);
  const Cuda &cuda = gpu.cuda;
  Result elsewhere = Result::Success;
  std::thread([&] { elsewhere = cuda.cuStreamSynchronize(gpu.stream); }).join();
  CHECK(cuda.describe(elsewhere) ==
        "CUDA_ERROR_INVALID_CONTEXT: no context is current on this thread");

  ContextHandle popped = nullptr;
  DeviceAddress address = 0;
  cuda.require(cuda.cuCtxPopCurrent_v2(&popped));
  CHECK(cuda.cuMemAlloc_v2(&address, 4) == Result::InvalidContext);
  cuda.require(cuda.cuCtxPushCurrent_v2(popped));
  CHECK(cuda.cuMemAlloc_v2(&address, 4) == Result::Success);
  cuda.require(cuda.cuDevicePrimaryCtxRelease_v2(0));
  CHECK(cuda.cuMemAlloc_v2(&address, 4) == Result::InvalidContext);
}

TEST_CASE("allocations are counted") {
  const Gpu gpu(noKernels);
  void *pinned = nullptr;
  gpu.allocate<int>(1);
  gpu.cuda.require(gpu.cuda.cuMemHostAlloc(&pinned, 4, 0));
  gpu.cuda.require(gpu.cuda.cuMemFreeHost(pinned));
  CHECK(gpu.simulator.statistics().allocations == 2);
  CHECK(gpu.simulator.statistics().unfreedAllocations == 1);
}

TEST_CASE("each simulator starts afresh, even if the stand-in stayed loaded") {
  const Source source(noKernels);
  std::optional<Simulator> simulator(std::in_place, source.path());
  const Cuda cuda;
  cuda.require(cuda.cuInit(0));
  CHECK_THROWS_WITH(Simulator(source.path()), ContainsSubstring("only one"));
  simulator.reset();
  CHECK(cuda.cuInit(0) == Result::Deinitialized);

  simulator.emplace(source.path(), SimulatorOptions{.architecture = "sm_121"});
  int value = 0;
  CHECK(cuda.cuDeviceGetCount(&value) == Result::NotInitialized);
  cuda.require(cuda.cuInit(0));
  cuda.require(cuda.cuDeviceGetAttribute(&value, DeviceAttribute::ComputeCapabilityMajor, 0));
  CHECK(value == 12);
  cuda.require(cuda.cuDeviceGetAttribute(&value, DeviceAttribute::ComputeCapabilityMinor, 0));
  CHECK(value == 1);
  CHECK(cuda.cuDeviceGet(&value, 1) == Result::InvalidDevice);
}

TEST_CASE("each simulator runs its own kernels, and unloads the stand-in") {
  for (const int answer : {1, 2}) {
    const Gpu gpu(fmt::format(R"(
      extern "C" __global__ void answer(int *out) {{ Global<int>(out, "out", 1).store(0, {}); }}
      MODELC_KERNEL(answer))",
                              answer));
    const DeviceAddress out = gpu.allocate<int>(1);
    CHECK(gpu.run("answer", 1, 1, {out}) == "ok");
    CHECK(gpu.download<int>(out, 1)[0] == answer);
  }
  CHECK(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) == nullptr);
}

TEST_CASE("a simulator that cannot start says why") {
  const Source source("this is not C++");
  CHECK_THROWS_WITH(Simulator(source.path(), {.architecture = "ampere"}),
                    ContainsSubstring("cannot simulate 'ampere'"));
  CHECK_THROWS_WITH(Simulator(source.path().replace_filename("absent.cu")),
                    ContainsSubstring("absent.cu: the kernels' source is missing"));
  CHECK_THROWS_WITH(Simulator(source.path()), ContainsSubstring("cannot build these kernels"));

  const ScopedVariable path("PATH", source.path().parent_path().c_str());
  const ScopedVariable noCompiler("CXX", "");
  CHECK_THROWS_WITH(Simulator(source.path()), ContainsSubstring("needs a C++ compiler"));
  const ScopedVariable absentCompiler("CXX", "absent-compiler -m64");
  CHECK_THROWS_WITH(Simulator(source.path()), ContainsSubstring("cannot start 'absent-compiler'"));
}

} // namespace modelc::cuda::simulation
