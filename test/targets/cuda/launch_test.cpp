#include "interpreter/interpreter.h"
#include "ir/tensor/dlpack_types.h"
#include "models/model_writer.h"
#include "models/targets.h"
#include "runner/compiled_model.h"
#include "runtime/cuda/cuda_driver.h"

#include <nlohmann/json.hpp>

#include <dlfcn.h>
#include <random>
#include <ranges>

using namespace modelc;
using namespace modelc::test;

namespace {

/// An application that keeps its tensors on the GPU, each `offset` bytes into an allocation.
class GpuCaller {
public:
  explicit GpuCaller(const Executable &executable, size_t offset = 0)
      : api(executable.library().api()), offset(offset) {
    REQUIRE(driver.open(nullptr) == MODELC_OK);
    REQUIRE(driver.cuDevicePrimaryCtxRetain(&gpu, 0) == 0);
    REQUIRE(driver.cuCtxPushCurrent_v2(gpu) == 0);
    REQUIRE(driver.cuStreamCreate(&stream, 1) == 0);
    require(api.create_model(nullptr, &model, &error));
    require(api.create_context(model, nullptr, &context, &error));
  }
  GpuCaller(const GpuCaller &) = delete;
  ~GpuCaller() {
    api.release_context(context);
    api.release_model(model);
    driver.cuCtxPopCurrent_v2(&gpu);
    driver.cuDevicePrimaryCtxRelease_v2(0);
  }

  /// A run's tensors on the GPU, and what it should compute.
  struct Job {
    Tensors inputs, expected;
    std::vector<DLTensor> from, to;
  };

  Job prepare(const Model &source, const DimensionValues &dimensions = {}) const {
    Job job{seededInputs(source, dimensions)};
    job.expected = interpret(source.graph, job.inputs);
    for (const Tensor &input : job.inputs) {
      const DLTensor &view = job.from.emplace_back(allocateLike(input));
      driver.cuMemcpyHtoDAsync_v2(runtime::addressOf(view.data), input.bytes().data(),
                                  input.bytes().size(), stream);
    }
    for (const Tensor &output : job.expected)
      job.to.push_back(allocateLike(output));
    REQUIRE(driver.cuStreamSynchronize(stream) == 0);
    return job;
  }

  void start(const Job &job) {
    const ModelcRunOptions options{.size = sizeof options, .cuda_stream = stream};
    require(api.run(context, job.from.data(), job.from.size(), job.to.data(), job.to.size(),
                    &options, &error));
  }

  void checkResults(const Job &job) const {
    for (const auto &[view, expected] : std::views::zip(job.to, job.expected)) {
      Tensor actual(expected.dtype(), expected.extents());
      driver.cuMemcpyDtoHAsync_v2(actual.mutableBytes().data(), runtime::addressOf(view.data),
                                  actual.bytes().size(), stream);
      REQUIRE(driver.cuStreamSynchronize(stream) == 0);
      CHECK(compare(actual, expected, tolerance).matches);
    }
  }

  runtime::CudaDriver driver;
  runtime::CudaStream stream = nullptr;
  Tolerance tolerance;

private:
  void require(ModelcStatus status) const {
    INFO(error.message);
    REQUIRE(status == MODELC_OK);
  }

  DLTensor allocateLike(const Tensor &tensor) const {
    runtime::CudaAddress address = 0;
    REQUIRE(driver.cuMemAlloc_v2(&address, offset + tensor.bytes().size()) == 0);
    DLTensor view = dlpackView(tensor);
    view.data = std::bit_cast<void *>(address + offset);
    view.device = {kDLCUDA, 0};
    return view;
  }

  const ModelcApi &api;
  size_t offset;
  runtime::CudaContext gpu = nullptr;
  ModelcModel *model = nullptr;
  ModelcContext *context = nullptr;
  ModelcError error = {};
};

Model twoLayers() {
  return parseModel(R"(
    g (float[n,8] x, float[8,12] w1, float[12,4] w2) => (y) {
      t = MatMul(x, w1)  p = Softmax(t)  y = MatMul(p, w2) })");
}

} // namespace

TEST_CASE("the caller's GPU buffers need only their element's alignment") {
  const Model model = independent({"Add(float[8,64], float[64])", "Softmax(float[5,64])",
                                   "MatMul(float[20,32], float[32,24])"});
  const nlohmann::json plan = planOf(model, simulatedCuda());
  for (const nlohmann::json &kernel : plan["kernels"]) {
    CHECK(kernel["variants"].at(0)["alignment"] == 16);
    CHECK(kernel["variants"].at(1)["alignment"] == 1);
  }

  for (const Precision precision : {Precision::Fp32, Precision::Tf32}) {
    const Executable executable(model, simulatedCuda().in(precision));
    for (const size_t offset : {0, 4, 8}) {
      CAPTURE(offset);
      GpuCaller caller(executable, offset);
      if (precision == Precision::Tf32)
        caller.tolerance.relativeL2 = 0x1p-10;
      const GpuCaller::Job job = caller.prepare(model);
      caller.start(job);
      caller.checkResults(job);
    }
  }
}

TEST_CASE("kernels that share a row among blocks take such buffers too") {
  const Model model = parseModel(R"(
    g (float[2,20000] x, int32[1,5000] i, float[1,8] q, float[300,8] k, float[300,8] v, float[1,64] r,
       float[64,40] w) => (total, p, running, y, z) <int64 one = {1}> {
      total = ReduceMax(x)  p = Softmax(x)  running = CumSum(i, one)
      t = Transpose(k)  s = MatMul(q, t)  u = Softmax(s)  y = MatMul(u, v)
      n = LpNormalization(r)  m = MatMul(n, w)  z = Softmax(m) })");
  const Executable executable(model, simulatedCuda());
  GpuCaller caller(executable, 4);
  const GpuCaller::Job job = caller.prepare(model);
  caller.start(job);
  caller.checkResults(job);
}

TEST_CASE("a run is one graph, which follows the caller's pointers and never waits") {
  const Model model = twoLayers();
  const Executable executable(model, simulatedCuda());
  {
    GpuCaller caller(executable);
    const std::array jobs{caller.prepare(model, {{"n", 9}}), caller.prepare(model, {{"n", 9}}),
                          caller.prepare(model, {{"n", 9}})};
    caller.start(jobs[0]);
    const cuda::SimulatorStatistics first = executable.gpu().statistics();
    caller.start(jobs[1]);
    caller.start(jobs[2]);
    const cuda::SimulatorStatistics last = executable.gpu().statistics();
    CHECK(last.launches == 0);
    CHECK(last.graphLaunches == 3);
    CHECK(last.graphsInstantiated == 1);
    CHECK(last.synchronizations == first.synchronizations);
    CHECK(last.allocations == first.allocations);
    for (const GpuCaller::Job &job : jobs)
      caller.checkResults(job);
  }
  CHECK(executable.gpu().statistics().undestroyedGraphs == 0);
}

TEST_CASE("every length replays a graph, and one that recurs needs no update") {
  const Model model =
      parseModel("g (float[n,256] x) => (y) { p = Softmax(x)  y = Softmax<axis=0>(p) }");
  const Executable executable(model, simulatedCuda());
  GpuCaller caller(executable);
  const std::array recurring{caller.prepare(model, {{"n", 200}}),
                             caller.prepare(model, {{"n", 9}})};
  int64_t updates = 0;
  for (int round = 0; round < 4; ++round) {
    updates = executable.gpu().statistics().nodeUpdates;
    for (const GpuCaller::Job &job : recurring)
      caller.start(job);
  }
  CHECK(executable.gpu().statistics().nodeUpdates == updates);

  for (int64_t n = 1; n <= 160; n += 2) {
    const GpuCaller::Job job = caller.prepare(model, {{"n", n}});
    caller.start(job);
    caller.checkResults(job);
  }
  CHECK(executable.gpu().statistics().launches == 0);
  CHECK(executable.gpu().statistics().graphsInstantiated <= 32);
}

TEST_CASE("1,000 random lengths all replay a graph, whichever kernels they take") {
  const Model model = twoLayers();
  const Executable executable(model, simulatedCuda());
  CompiledModel compiled(executable.library(), {.simulated = true});
  std::mt19937 random(1);
  for (int run = 0; run < 1000; ++run)
    compiled.run(seededInputs(model, {{"n", 1 + (random() % 256)}}));
  CHECK(executable.gpu().statistics().launches == 0);
  CHECK(executable.gpu().statistics().graphsInstantiated <= 40);
}

TEST_CASE("a step of an LSTM is two launches, and a long one is not updated when it runs again") {
  const Model model = parseModel(R"(
    g (float[1500,1,4] x, float[1,32,4] w, float[1,32,8] wr) => (y) {
      y = LSTM<hidden_size=8>(x, w, wr) })");
  const Executable executable(model, simulatedCuda());
  GpuCaller caller(executable);
  const GpuCaller::Job job = caller.prepare(model);
  caller.start(job);
  caller.checkResults(job);
  const cuda::SimulatorStatistics first = executable.gpu().statistics();
  CHECK(first.kernelsRun < (2 * 1500) + 10);
  CHECK(first.graphLaunches > 1);
  caller.start(job);
  CHECK(executable.gpu().statistics().nodeUpdates == 0);
  CHECK(executable.gpu().statistics().graphsInstantiated == first.graphsInstantiated);
}

TEST_CASE("with dependent launch, kernels start early only on a GPU that has it") {
  const Model model = parseModel(R"(
    g (float[3,2,4] x, float[1,32,4] w, float[1,32,8] wr) => (y) {
      y = LSTM<hidden_size=8>(x, w, wr) })");
  TestTarget target = simulatedCuda();
  target.options.hasDependentLaunch = true;
  target.options.library = "model.so";
  CHECK(errorOf(ErrorKind::Usage, [&] { checkOptions(target.options); }).contains("sm_90"));
  target.options.nvcc.architectures = {"sm_80", "sm_90"};
  for (const std::string architecture : {"sm_80", "sm_90"}) {
    const Executable executable(model, target, {.architecture = architecture});
    GpuCaller caller(executable);
    const GpuCaller::Job job = caller.prepare(model);
    caller.start(job);
    caller.checkResults(job);
    CHECK((executable.gpu().statistics().programmaticEdges > 0) == (architecture == "sm_90"));
  }
}

TEST_CASE("a caller may capture a run in a graph of its own") {
  const Model model = twoLayers();
  const Executable executable(model, simulatedCuda());
  GpuCaller caller(executable);
  caller.start(caller.prepare(model, {{"n", 9}}));
  const GpuCaller::Job job = caller.prepare(model, {{"n", 9}});

  const std::unique_ptr<void, int (*)(void *)> cuda(dlopen("libcuda.so.1", RTLD_NOW), dlclose);
  const auto begin =
      reinterpret_cast<int (*)(void *, int)>(dlsym(cuda.get(), "cuStreamBeginCapture_v2"));
  const auto end = reinterpret_cast<int (*)(void *, runtime::CudaGraph *)>(
      dlsym(cuda.get(), "cuStreamEndCapture"));
  runtime::CudaGraph graph = nullptr;
  runtime::CudaGraphExecutable replay = nullptr;
  REQUIRE(begin(caller.stream, 0) == 0);
  caller.start(job);
  REQUIRE(end(caller.stream, &graph) == 0);
  REQUIRE(caller.driver.cuGraphInstantiateWithFlags(&replay, graph, 0) == 0);
  REQUIRE(caller.driver.cuGraphLaunch(replay, caller.stream) == 0);
  caller.checkResults(job);
}

TEST_CASE("host tensors go through pinned memory, in pieces if they are large") {
  const Model model = parseModel("g (float[n] x) => (y) { y = Neg(x) }");
  const Executable executable(model, simulatedCuda());
  CompiledModel compiled(executable.library(), {.simulated = true});
  // The last is more than all the pinned memory that a context may have.
  for (const int64_t n : {3, 1'200'001, 7, 9'000'000}) {
    const Tensors inputs = seededInputs(model, {{"n", n}});
    CHECK(haveSameBits(compiled.run(inputs), interpret(model.graph, inputs)));
  }
  CHECK(executable.gpu().statistics().pageableCopies == 0);
}
