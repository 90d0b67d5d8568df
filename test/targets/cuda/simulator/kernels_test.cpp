// Correct kernels give the right answers, and racy ones give wrong answers.

#include "targets/cuda/simulator/gpu.h"

#include <catch2/catch_approx.hpp>

#include <bit>
#include <cmath>
#include <ctime>
#include <random>
#include <set>

namespace modelc::cuda::simulation {
namespace {

constexpr auto bothOrders = {ThreadOrder::Forward, ThreadOrder::Reverse};

/// Small integers, whose sums and products are exact in any order.
std::vector<float> smallIntegers(size_t count) {
  std::minstd_rand random(count);
  std::vector<float> values(count);
  for (float &value : values)
    value = static_cast<float>(random() % 9) - 4;
  return values;
}

bool matmulIsRight(const Gpu &gpu, unsigned skippedBarrier) {
  constexpr size_t m = 128, n = 192, k = 48;
  const std::vector<float> a = smallIntegers(m * k), b = smallIntegers(k * n);
  std::vector<float> expected(m * n);
  for (size_t i = 0; i < m; ++i)
    for (size_t j = 0; j < n; ++j)
      for (size_t step = 0; step < k; ++step)
        expected[i * n + j] += a[i * k + step] * b[step * n + j];

  const DeviceAddress c = gpu.allocate<float>(m * n);
  REQUIRE(gpu.run("matmul", (m / 64) * (n / 64), 256,
                  {gpu.upload(a), gpu.upload(b), c, m, n, k, skippedBarrier}) == "ok");
  return gpu.download<float>(c, m * n) == expected;
}

bool rowSumsAreRight(const Gpu &gpu, unsigned columns, bool withBarrier) {
  constexpr size_t rows = 3;
  const std::vector<float> in = smallIntegers(rows * columns);
  std::vector<float> expected(rows);
  for (size_t i = 0; i < in.size(); ++i)
    expected[i / columns] += in[i];

  const DeviceAddress out = gpu.allocate<float>(rows);
  REQUIRE(gpu.run("sumRows", rows, columns, {gpu.upload(in), out, withBarrier}) == "ok");
  return gpu.download<float>(out, rows) == expected;
}

} // namespace

TEST_CASE("a tiled matmul is right with both its barriers, and wrong without either") {
  Gpu gpu;
  for (const ThreadOrder order : bothOrders) {
    gpu.simulator.setOrder(order);
    CHECK(matmulIsRight(gpu, 0));
    CHECK_FALSE(matmulIsRight(gpu, 1));
    CHECK_FALSE(matmulIsRight(gpu, 2));
  }
}

TEST_CASE("a shuffle reduction is right for one warp and for many") {
  Gpu gpu;
  for (const ThreadOrder order : bothOrders) {
    gpu.simulator.setOrder(order);
    for (const unsigned columns : {32, 96, 1024})
      CHECK(rowSumsAreRight(gpu, columns, true));
  }
}

TEST_CASE("a missing barrier that one order hides shows in the other") {
  Gpu gpu(testKernels(), {.order = ThreadOrder::Reverse});
  CHECK(rowSumsAreRight(gpu, 128, false));
  gpu.simulator.setOrder(ThreadOrder::Forward);
  CHECK_FALSE(rowSumsAreRight(gpu, 128, false));
}

TEST_CASE("the order applies to blocks and to threads") {
  Gpu gpu;
  const DeviceAddress winner = gpu.allocate<int>(1);
  CHECK(gpu.run("race", 3, 50, {winner}) == "ok");
  CHECK(gpu.download<int>(winner, 1)[0] == 149);
  gpu.simulator.setOrder(ThreadOrder::Reverse);
  CHECK(gpu.run("race", 3, 50, {winner}) == "ok");
  CHECK(gpu.download<int>(winner, 1)[0] == 0);
}

TEST_CASE("a shuffle carries narrow and wide types") {
  const Gpu gpu;
  const DeviceAddress bytes = gpu.allocate<signed char>(32), doubles = gpu.allocate<double>(32);
  CHECK(gpu.run("swapLanes", 1, 32, {bytes, doubles}) == "ok");
  CHECK(gpu.download<signed char>(bytes, 4) == std::vector<signed char>{-1, 0, -3, -2});
  CHECK(gpu.download<double>(doubles, 4) == std::vector{1.1, 0.1, 3.1, 2.1});
}

TEST_CASE("kernels can call the math library") {
  const Gpu gpu;
  const DeviceAddress out = gpu.allocate<float>(4);
  CHECK(gpu.run("mathematics", 1, 1, {out, std::bit_cast<unsigned long long>(0.5)}) == "ok");
  const std::vector<float> values = gpu.download<float>(out, 4);
  CHECK(values[0] == Catch::Approx(0.5204999));
  CHECK(values[1] == 0.125f);
  CHECK(values[2] == 2);
  CHECK(values[3] == 2);
}

TEST_CASE("math functions are off by as much as CUDA's may be, except at special values") {
  Gpu gpu(R"(
    extern "C" __global__ void functions(const float *in_, float *floats_, double *doubles_) {
      const Global<const float> in(in_, "in", blockDim.x);
      const Global<float> floats(floats_, "floats", 4 * blockDim.x);
      const Global<double> doubles(doubles_, "doubles", blockDim.x);
      const float x = in.load(threadIdx.x);
      floats.store(4 * threadIdx.x, Vec<float, 4>{{expf(x), logf(x), powf(x, 3), sqrtf(x)}});
      doubles.store(threadIdx.x, pow(x, 2));
    }
    MODELC_KERNEL(functions))");
  std::vector<float> in{0, INFINITY};
  for (int i = 9; i < 200; ++i)
    in.push_back(static_cast<float>(i) / 8);
  const auto run = [&](ThreadOrder order) {
    gpu.simulator.setOrder(order);
    const DeviceAddress floats = gpu.allocate<float>(4 * in.size());
    const DeviceAddress doubles = gpu.allocate<double>(in.size());
    REQUIRE(gpu.run("functions", 1, in.size(), {gpu.upload(in), floats, doubles}) == "ok");
    return std::pair(gpu.download<float>(floats, 4 * in.size()),
                     gpu.download<double>(doubles, in.size()));
  };
  const auto [floats, doubles] = run(ThreadOrder::Forward);
  CHECK(run(ThreadOrder::Reverse) == std::pair(floats, doubles));
  CHECK(std::vector(floats.begin(), floats.begin() + 8) ==
        std::vector<float>{1, -INFINITY, 0, 0, INFINITY, INFINITY, INFINITY, INFINITY});

  using Steps = std::set<int64_t>;
  std::vector<Steps> errors(5);
  for (size_t i = 2; i < in.size(); ++i) {
    const double x = in[i];
    const std::array exact{std::exp(x), std::log(x), x * x * x, std::sqrt(x)};
    for (size_t f = 0; f < exact.size(); ++f)
      errors[f].insert(std::bit_cast<int32_t>(floats[(4 * i) + f]) -
                       std::bit_cast<int32_t>(static_cast<float>(exact[f])));
    errors[4].insert(std::bit_cast<int64_t>(doubles[i]) - std::bit_cast<int64_t>(x * x));
  }
  CHECK(errors == std::vector<Steps>{
                      {-2, -1, 1, 2}, {-1, 1}, {-4, -3, -2, -1, 1, 2, 3, 4}, {0}, {-2, -1, 1, 2}});
}

TEST_CASE("reading global memory that nobody wrote gives NaN") {
  const Gpu gpu;
  const DeviceAddress out = gpu.upload(std::vector{0.0f});
  CHECK(gpu.run("copy", 1, 1, {gpu.allocate<float>(1), out, 1, 0}) == "ok");
  CHECK(std::isnan(gpu.download<float>(out, 1)[0]));
  CHECK(std::isnan(gpu.download<double>(gpu.allocate<double>(1), 1)[0]));
}

TEST_CASE("a block does not see what the previous one left in shared memory") {
  const Gpu gpu;
  const DeviceAddress out = gpu.upload(std::vector{1.0f, 1.0f});
  CHECK(gpu.run("readShared", 2, 1, {out, 3}) == "ok");
  const std::vector<float> values = gpu.download<float>(out, 2);
  CHECK(values[0] == 0);
  CHECK(std::isnan(values[1]));
}

TEST_CASE("the simulator's speed", "[.speed]") {
  // Processor time, which other work on the machine disturbs less.
  const auto secondsFor = [](auto work) {
    const std::clock_t start = std::clock();
    work();
    return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  };

  constexpr size_t size = 1024, count = size * size;
  const Gpu gpu;
  const DeviceAddress in = gpu.upload(smallIntegers(count)), out = gpu.allocate<float>(count);
  const double matmul = secondsFor([&] {
    CHECK(gpu.run("matmul", count / 4096, 256, {in, in, out, size, size, size, 0}) == "ok");
  });
  const double copy =
      secondsFor([&] { CHECK(gpu.run("copy", count / 64, 64, {in, out, count, 0}) == "ok"); });
  fmt::println("matmul: {:.1f} GFLOP/s", 2e-9 * count * size / matmul);
  fmt::println("copy: {:.0f} ns per thread", 1e9 * copy / count);
}

} // namespace modelc::cuda::simulation
