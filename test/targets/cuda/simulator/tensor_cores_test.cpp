// What the simulator makes of asynchronous copies, matrix instructions and cuBLAS.
#include "targets/cuda/simulator/gpu.h"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>

namespace modelc::cuda::simulation {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("an asynchronous copy arrives when it is awaited, and no sooner") {
  const Gpu gpu(R"(
    extern "C" __global__ void staged(const float *in_, float *out_) {
      const Global<const float> in(in_, "in", 4);
      const Global<float> out(out_, "out", 2);
      MODELC_SHARED(unsigned, tile, 4);
      tile.store(0, 0);
      copyAsync(tile, 0, in, 0, true);
      commitCopies();
      awaitCopies<1>();
      out.store(0, bitCast<float>(tile.load(0)));
      awaitCopies<0>();
      out.store(1, bitCast<float>(tile.load(0)));
    }
    MODELC_KERNEL(staged))");
  const DeviceAddress out = gpu.allocate<float>(2);
  REQUIRE(gpu.run("staged", 1, 1, {gpu.upload(std::vector<float>(4, 5)), out}) == "ok");
  CHECK(std::isnan(gpu.download<float>(out, 2)[0]));
  CHECK(gpu.download<float>(out, 2)[1] == 5);
}

TEST_CASE("tensor cores truncate tf32, and need a whole warp and the right architecture") {
  const char *kernels = R"(
    extern "C" __global__ void product(float *out_, long long lanes) {
      const unsigned x = bitCast<unsigned>(1.0f + 0x1p-10f - 0x1p-20f);
      float sums[4] = {};
      if (threadIdx.x < lanes)
        multiplyTf32(sums, 0, Vec<unsigned, 4>{{x, x, x, x}}, x, x);
      Global<float>(out_, "out", 32).store(threadIdx.x, sums[0]);
    }
    MODELC_KERNEL(product))";
  {
    const Gpu gpu(kernels);
    const DeviceAddress out = gpu.allocate<float>(32);
    REQUIRE(gpu.run("product", 1, 32, {out, 32}) == "ok");
    CHECK(gpu.download<float>(out, 32) == std::vector<float>(32, 8));
    CHECK_THAT(gpu.run("product", 1, 32, {out, 31}), ContainsSubstring("LAUNCH_FAILED"));
  }
  const Gpu older(kernels, {.architecture = "sm_75"});
  CHECK_THAT(older.run("product", 1, 32, {older.allocate<float>(32), 32}),
             ContainsSubstring("sm_80"));
}

TEST_CASE("tensor cores take bytes with the sign of each side, and their sums wrap") {
  const Gpu gpu(R"(
    extern "C" __global__ void product(int *out_) {
      const Vec<unsigned, 4> ones{{~0U, ~0U, ~0U, ~0U}};
      int sums[8] = {0, 0, 0, 0, 0x7fffffff};
      multiplyUInt8(sums, 0, ones, 0x80808080U, 0x80808080U);
      multiplyInt8(sums, 4, ones, 0xffU, 0U);
      const Global<int> out(out_, "out", 2);
      out.store(0, sums[0]);
      out.store(1, sums[4]);
    }
    MODELC_KERNEL(product))",
                {.architecture = "sm_75"});
  const DeviceAddress out = gpu.allocate<int>(2);
  REQUIRE(gpu.run("product", 1, 32, {out}) == "ok");
  CHECK(gpu.download<int>(out, 2) == std::vector{32 * 255 * -128, INT32_MIN + 3});
}

TEST_CASE("the trace measures wasted sectors and bank conflicts") {
  const Gpu gpu(R"(
    extern "C" __global__ void strided(const float *in_, float *out_) {
      MODELC_SHARED(float, tile, 256);
      tile.store(threadIdx.x * 8, Global<const float>(in_, "in", 128).load(threadIdx.x * 4));
      Global<float>(out_, "out", 32).store(threadIdx.x, 1);
    }
    MODELC_KERNEL(strided))",
                {.tracesAccesses = true});
  REQUIRE(gpu.run("strided", 1, 32, {gpu.allocate<float>(128), gpu.allocate<float>(32)}) == "ok");
  const AccessReport report = gpu.simulator.accessReports().at("strided");
  CHECK(report.loads.share() == 0.25);
  CHECK(report.stores.share() == 1);
  CHECK(report.worstBankConflict == 8);
}

TEST_CASE("waiting or allocating spoils a capture") {
  const Gpu gpu("");
  GraphHandle graph = nullptr;
  gpu.cuda.require(gpu.cuda.cuStreamBeginCapture_v2(gpu.stream, 0));
  CHECK(gpu.cuda.cuStreamSynchronize(gpu.stream) == Result::CaptureUnsupported);
  CHECK(gpu.cuda.cuStreamEndCapture(gpu.stream, &graph) == Result::CaptureInvalidated);
  DeviceAddress address = 0;
  gpu.cuda.require(gpu.cuda.cuStreamBeginCapture_v2(gpu.stream, 0));
  CHECK(gpu.cuda.cuMemAlloc_v2(&address, 4) == Result::CaptureUnsupported);
}

TEST_CASE("the stand-in cuBLAS is column-major, and checks its arguments") {
  using namespace runtime;
  const Gpu gpu("");
  const SharedLibrary library = openLibrary("libcublas.so.13");
  // NOLINTBEGIN(bugprone-macro-parentheses)
#define MODELC_LOAD(name, parameters, arguments)                                                   \
  [[maybe_unused]] const auto name =                                                               \
      reinterpret_cast<CublasStatus(*) parameters>(dlsym(library.get(), #name));
  MODELC_CUBLAS_FUNCTIONS(MODELC_LOAD)
  // NOLINTEND(bugprone-macro-parentheses)
  CublasHandle handle = nullptr;
  REQUIRE(cublasCreate_v2(&handle) == CublasStatus::Success);
  REQUIRE(cublasSetStream_v2(handle, gpu.stream) == CublasStatus::Success);

  const DeviceAddress a = gpu.upload<float>({1, 2, 3, 4}), b = gpu.upload<float>({10, 100});
  const DeviceAddress c = gpu.allocate<float>(2);
  const auto multiply = [&](int leading, CublasType type) {
    const float one = 1, zero = 0;
    return cublasGemmStridedBatchedEx(handle, CublasOperation::Plain, CublasOperation::Plain, 2, 1,
                                      2, &one, std::bit_cast<void *>(a), type, leading, 0,
                                      std::bit_cast<void *>(b), CublasType::Float32, 2, 0, &zero,
                                      std::bit_cast<void *>(c), CublasType::Float32, 2, 0, 1,
                                      CublasCompute::Float32, CublasAlgorithm::Default);
  };
  CHECK(multiply(1, CublasType::Float32) == CublasStatus::InvalidValue);
  CHECK(multiply(2, CublasType::Float16) == CublasStatus::NotSupported);
  CHECK(multiply(3, CublasType::Float32) == CublasStatus::ExecutionFailed);
  CHECK(multiply(2, CublasType::Float32) == CublasStatus::Success);
  CHECK(gpu.download<float>(c, 2) == std::vector<float>{310, 420});
}

} // namespace modelc::cuda::simulation
