#include "cuda/simulator/simulator.h"
#include "runtime/child.h"
#include "runtime/cuda/cuda_driver.h"
#include "runtime/instance.h"

#include <array>
#include <bit>
#include <thread>

using namespace modelc::test;
using namespace modelc::runtime;
using modelc::cuda::Simulator;

namespace {

constexpr const char *kernelSource = PROGRAMS_FOLDER "/shuffle.cu";

/// An application's own use of the GPU, with a stream that nothing else waits for.
class Application {
public:
  Application() {
    constexpr unsigned nonBlocking = 1;
    REQUIRE(driver.open(nullptr) == MODELC_OK);
    driver.cuDevicePrimaryCtxRetain(&context, 0);
    driver.cuCtxPushCurrent_v2(context);
    REQUIRE(driver.cuStreamCreate(&stream, nonBlocking) == 0);
  }
  ~Application() {
    driver.cuCtxPopCurrent_v2(&context);
    driver.cuDevicePrimaryCtxRelease_v2(0);
  }

  void *allocate(size_t bytes) const {
    CudaAddress address = 0;
    REQUIRE(driver.cuMemAlloc_v2(&address, bytes) == 0);
    return std::bit_cast<void *>(address);
  }

  /// Enqueues the copy of a one-dimensional tensor.
  void moveToGpu(DLTensor &tensor) const {
    const size_t bytes = tensor.shape[0] * tensor.dtype.bits / 8;
    void *data = allocate(bytes);
    driver.cuMemcpyHtoDAsync_v2(addressOf(data), tensor.data, bytes, stream);
    tensor.data = data;
    tensor.device = {kDLCUDA, 0};
  }

  std::vector<float> download(const void *data, size_t count) const {
    std::vector<float> values(count);
    driver.cuMemcpyDtoHAsync_v2(values.data(), addressOf(data), count * sizeof(float), stream);
    REQUIRE(driver.cuStreamSynchronize(stream) == 0);
    return values;
  }

  CudaDriver driver;
  CudaContext context = nullptr;
  CudaStream stream = nullptr;
};

/// Tensors for programs/shuffle.cpp that reverse x = 0, 1, 2, ...
struct Shuffle {
  explicit Shuffle(int64_t n) : n(n), x(n), picks(n), y(n), expected(n) {
    for (int64_t i = 0; i < n; ++i) {
      x[i] = i;
      picks[i] = n - 1 - i;
      expected[i] = 10.0F * picks[i];
    }
  }
  Shuffle(const Shuffle &) = delete;

  void moveToGpu(const Application &application) {
    for (DLTensor *tensor : {&inputs[0], &inputs[1], &outputs[0]})
      application.moveToGpu(*tensor);
  }

  int64_t n;
  std::vector<float> x;
  std::vector<int64_t> picks;
  std::vector<float> y, expected;
  std::array<DLTensor, 2> inputs = {view(x, &n, 1), view(picks, &n, 1)};
  std::array<DLTensor, 1> outputs = {view(y, &n, 1)};
};

} // namespace

TEST_CASE("host tensors are staged, and a repeated shape allocates nothing") {
  const Simulator simulator(kernelSource);
  for (const char *program : {"shuffle", "shuffle_mixed"}) {
    Instance instance(program);
    for (const int64_t n : {5, 0, 1000, 70}) {
      Shuffle tensors(n);
      REQUIRE(instance.run(tensors) == MODELC_OK);
      CHECK(tensors.y == tensors.expected);
    }
    const int64_t allocations = simulator.statistics().allocations;
    REQUIRE(instance.run(Shuffle(1000)) == MODELC_OK);
    CHECK(simulator.statistics().allocations == allocations);

    Shuffle bad(5);
    bad.picks[2] = 5;
    CHECK(instance.run(bad) == MODELC_INDEX_OUT_OF_RANGE);
    CHECK(instance.message() == "'picks' holds an index outside 'x'");
    CHECK(instance.run(Shuffle(5)) == MODELC_OK);
  }
  CHECK(simulator.statistics().unfreedAllocations == 0);
}

TEST_CASE("GPU tensors run on the caller's stream") {
  const Simulator simulator(kernelSource);
  const Application application;
  Instance instance("shuffle");
  const ModelcRunOptions onStream = {.cuda_stream = application.stream};
  const auto wait = [&] { return instance.api->wait(instance.context, &instance.error); };

  Shuffle good(100);
  good.moveToGpu(application);
  REQUIRE(instance.run(good, onStream) == MODELC_OK);
  CHECK(application.download(good.outputs[0].data, 100) == good.expected);
  CHECK(wait() == MODELC_OK);

  // A bad index is reported once, by the next wait, even if a larger run comes between.
  Shuffle bad(100);
  bad.picks[7] = -1;
  bad.moveToGpu(application);
  Shuffle larger(5000);
  larger.moveToGpu(application);
  CHECK(instance.run(bad, onStream) == MODELC_OK);
  CHECK(instance.run(larger, onStream) == MODELC_OK);
  CHECK(wait() == MODELC_INDEX_OUT_OF_RANGE);
  CHECK(wait() == MODELC_OK);

  // A run on another stream must not overtake this one, whose output it reads.
  Shuffle first(100);
  first.moveToGpu(application);
  Shuffle second(100);
  second.inputs[0] = first.outputs[0];
  REQUIRE(instance.run(first, onStream) == MODELC_OK);
  REQUIRE(instance.run(second) == MODELC_OK);
  CHECK(second.y[3] == 300);

  // With an output on the host, the run waits.
  Shuffle staged(100);
  REQUIRE(instance.run(staged, onStream) == MODELC_OK);
  CHECK(staged.y == staged.expected);

  // The plan wants `picks` on the host, so it is fetched.
  Shuffle fetched(100);
  fetched.moveToGpu(application);
  REQUIRE(Instance("shuffle_mixed").run(fetched, onStream) == MODELC_OK);
  CHECK(application.download(fetched.outputs[0].data, 100) == fetched.expected);

  good.inputs[0].device.device_id = 1;
  CHECK(instance.run(good) == MODELC_INVALID_TENSOR);
  CHECK(instance.message() == "input 'x' is on GPU 1, but the model is on GPU 0");
}

TEST_CASE("a change of stream does not stall the host") {
  const Simulator simulator(kernelSource);
  const Application one, other;
  Instance instance("shuffle");
  Shuffle first(100), second(100);
  first.moveToGpu(one);
  second.moveToGpu(other);
  second.inputs[0] = first.outputs[0];
  REQUIRE(instance.run(first, {.cuda_stream = one.stream}) == MODELC_OK);
  const int64_t waits = simulator.statistics().synchronizations;
  REQUIRE(instance.run(second, {.cuda_stream = other.stream}) == MODELC_OK);
  CHECK(simulator.statistics().synchronizations == waits);
  CHECK(other.download(second.outputs[0].data, 100)[3] == 300);
}

TEST_CASE("a context may move between threads that each use their own default stream") {
  const Simulator simulator(kernelSource);
  const Application application;
  Instance instance("shuffle");
  const ModelcRunOptions perThread = {.cuda_stream = std::bit_cast<void *>(cudaPerThreadStream)};
  const auto runOnAnotherThread = [&](const Shuffle &tensors) {
    ModelcStatus status = MODELC_CUDA_FAILED;
    std::thread([&] { status = instance.run(tensors, perThread); }).join();
    return status;
  };
  Shuffle first(100), second(100), third(100);
  for (Shuffle *tensors : {&first, &second, &third})
    tensors->moveToGpu(application);
  REQUIRE(application.driver.cuStreamSynchronize(application.stream) == 0);

  // The second run reads what the first writes.
  second.inputs[0] = first.outputs[0];
  REQUIRE(runOnAnotherThread(first) == MODELC_OK);
  REQUIRE(instance.run(second, perThread) == MODELC_OK);
  REQUIRE(instance.api->wait(instance.context, nullptr) == MODELC_OK);
  CHECK(application.download(second.outputs[0].data, 100)[3] == 300);

  REQUIRE(runOnAnotherThread(third) == MODELC_OK);
  REQUIRE(instance.api->wait(instance.context, nullptr) == MODELC_OK);
  CHECK(application.download(third.outputs[0].data, 100) == third.expected);
}

TEST_CASE("the child of a fork cannot run a GPU model, and releases it without the driver") {
  const Simulator simulator(kernelSource);
  Instance instance("shuffle");
  REQUIRE(instance.run(Shuffle(5)) == MODELC_OK);
  CHECK(holdsInChild([&] {
    ModelcContext *another = nullptr;
    return instance.run(Shuffle(5)) == MODELC_CUDA_UNAVAILABLE &&
           instance.message().contains("does not survive a fork") &&
           instance.api->create_context(instance.model, nullptr, &another, nullptr) ==
               MODELC_CUDA_UNAVAILABLE;
  }));
  CHECK(holdsInChild([&] {
    const int64_t held = simulator.statistics().unfreedAllocations;
    instance.api->release_context(instance.context);
    instance.api->release_model(instance.model);
    return simulator.statistics().unfreedAllocations == held;
  }));
  CHECK(instance.run(Shuffle(5)) == MODELC_OK);
}

TEST_CASE("the driver stays loaded after the last model") {
  {
    const Simulator simulator(kernelSource);
    const Instance instance("shuffle");
  }
  CHECK(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) != nullptr);
  const Simulator next(kernelSource);
  CHECK(Instance("shuffle").run(Shuffle(5)) == MODELC_OK);
}

TEST_CASE("with the caller's GPU workspace and tensors, an observed run allocates nothing") {
  const Simulator simulator(kernelSource);
  const Application application;
  Instance instance("shuffle");
  Shuffle tensors(100);
  tensors.moveToGpu(application);
  size_t bytes = 0;
  REQUIRE(instance.api->workspace_size(instance.context, tensors.inputs.data(), 2, kDLCUDA, &bytes,
                                       nullptr) == MODELC_OK);
  char *workspace = static_cast<char *>(application.allocate(bytes + 1)) + 1;

  DLDeviceType seen = kDLCPU;
  const auto observe = [](void *data, const ModelcCall *call) {
    *static_cast<DLDeviceType *>(data) = call->device.device_type;
    return 0;
  };
  const int64_t allocations = simulator.statistics().allocations;
  REQUIRE(instance.run(tensors, {.cuda_stream = application.stream,
                                 .cuda_workspace = {workspace, bytes},
                                 .observer = observe,
                                 .observer_data = &seen}) == MODELC_OK);
  CHECK(simulator.statistics().allocations == allocations);
  CHECK(seen == kDLCUDA);
  CHECK(application.download(tensors.outputs[0].data, 100) == tensors.expected);
}

TEST_CASE("a GPU that does not exist is an error") {
  const Simulator simulator(kernelSource);
  Library library("shuffle");
  const ModelcModelOptions options = {.size = sizeof options, .cuda_device = 7};
  ModelcModel *model = nullptr;
  CHECK(library.api->create_model(&options, &model, &library.error) == MODELC_CUDA_UNAVAILABLE);
  CHECK_THAT(library.error.message, ContainsSubstring("there is no GPU 7"));
}
