#include "cuda/simulator/simulator.h"
#include "runner/checks.h"
#include "runner/profile_table.h"
#include "runner/rates.h"
#include "support/text.h"

#include <catch2/catch_approx.hpp>

using namespace modelc;
using namespace modelc::test;
using Catch::Approx;
using Catch::Matchers::EndsWith;
using Lines = std::vector<std::string>;

namespace {

/// 100 GFLOP/s; 40 GB/s up to 10 MB, and 10 GB/s from there on.
Profile onRoundMachine(std::vector<KernelProfile> kernels = {}) {
  return {.kernels = std::move(kernels),
          .weightsBytes = 5e7,
          .cpuPeaks = Peaks{"made up", {{"fp32", 100}}, {{1e3, 40}, {1e7, 10}}}};
}

/// Of 100 MFLOPs, on 1 MB of weights and 4 MB of other tensors.
KernelProfile product(const std::string &node, double milliseconds) {
  return {.name = "matmul_1",
          .nodes = {"view", node},
          .ops = {"Reshape", "MatMul"},
          .work = {.flops = 1e8,
                   .bytes = 5e6,
                   .weightBytes = 1e6,
                   .isProduct = true,
                   .arithmetic = "fp32"},
          .calls = 1,
          .milliseconds = milliseconds};
}

KernelProfile pointwise(const std::string &name, const std::string &node, double milliseconds) {
  return {name, {node}, {"Relu"}, {.flops = 1e6, .bytes = 4e6}, 1, milliseconds};
}

} // namespace

TEST_CASE("a kernel's rates are compared with the peak for its arithmetic and its sizes") {
  const Profile profile = onRoundMachine();
  KernelProfile kernel = product("a", 2);
  CHECK(arithmeticRate(kernel, profile)->billionsPerSecond() == Approx(50));
  CHECK(*arithmeticRate(kernel, profile)->shareOfPeak() == Approx(0.5));
  CHECK(memoryRate(kernel, profile)->billionsPerSecond() == Approx(2.5));
  // The weights come from memory in 0.1 ms, and the rest from a cache in another 0.1 ms.
  CHECK(*memoryRate(kernel, profile)->shareOfPeak() == Approx(0.1));

  kernel.calls = 2; // In a loop, the weights stay in the cache.
  CHECK(*memoryRate(kernel, profile)->shareOfPeak() == Approx(0.125));

  kernel.work.arithmetic = "";
  CHECK(arithmeticRate(kernel, profile)->billionsPerSecond() == Approx(100));
  CHECK(!arithmeticRate(kernel, profile)->shareOfPeak());
}

TEST_CASE("rates that would mislead are left out") {
  const Profile profile = onRoundMachine();
  CHECK(!arithmeticRate(pointwise("map", "r", 1), profile));
  CHECK(memoryRate(pointwise("map", "r", 1), profile));

  KernelProfile gathering = product("a", 2), copying = product("a", 2), onGpu = product("a", 0.01);
  gathering.work.touchesOnlyPart = true;
  copying.includesCopy = true;
  onGpu.work.isOnGpu = true;
  CHECK(arithmeticRate(gathering, profile));
  CHECK(!memoryRate(gathering, profile));
  for (const KernelProfile &kernel : {product("a", 0.001), copying, onGpu})
    CHECK((!arithmeticRate(kernel, profile) && !memoryRate(kernel, profile)));
}

TEST_CASE("the table is by function, by operator or in order") {
  KernelProfile skipped = pointwise("map_3", "never", 0);
  skipped.calls = 0;
  const Profile profile =
      onRoundMachine({pointwise("map_0", "first\x1b", 0.5), product("fast", 2),
                      pointwise("map_2", "second", 2.5), product("slow", 3), skipped});
  const auto linesOf = [&](ProfileView view) { return split(toText(profile, view), '\n'); };

  const Lines byKernel = linesOf(ProfileView::Kernel);
  CHECK(byKernel.at(0) == "       time  share  calls  GFLOP/s  peak     GB/s  peak  kernel: nodes");
  CHECK(byKernel.at(1) == "   5.000 ms  62.5%      2     40.0   40%      2.0    8%  "
                          "matmul_1 (MatMul+Reshape): slow, fast");
  CHECK(byKernel.at(2) ==
        "   2.500 ms  31.2%      1        -     -      1.6    4%  map_2 (Relu): second");
  CHECK(byKernel.at(4).empty());
  CHECK(byKernel.at(5) ==
        "CPU peak, made up: 100 GFLOP/s in fp32, 10 GB/s (up to 40 from a cache)");

  const Lines byOperator = linesOf(ProfileView::Operator);
  CHECK_THAT(byOperator.at(1), EndsWith("MatMul: slow, fast"));
  CHECK_THAT(byOperator.at(2), ContainsSubstring("3.000 ms") &&
                                   ContainsSubstring("Relu: second, first\\") &&
                                   !ContainsSubstring("\x1b"));

  const Lines inOrder = linesOf(ProfileView::Order);
  CHECK_THAT(inOrder.at(1), ContainsSubstring("map_0"));
  CHECK_THAT(inOrder.at(2), EndsWith(": fast, view"));
  CHECK_THAT(inOrder.at(4), EndsWith(": slow, view"));
}

TEST_CASE("the CPU's bandwidth is measured at each size up to the one asked for") {
  const Peaks peaks = measureCpuPeaks(1, 200'000);
  CHECK(peaks.source == "measured on 1 thread");
  REQUIRE(peaks.gigabytesPerSecond.size() == 3);
  CHECK(peaks.bandwidthFor(1) == peaks.gigabytesPerSecond.at(32 << 10));
  CHECK(peaks.bandwidthFor(1e9) == peaks.gigabytesPerSecond.at(128 << 10));
  // No core comes near this, unless the compiler has dropped the work.
  for (const double rate : {peaks.gigaflopsPerSecond.at("fp32"), peaks.bandwidthFor(1)})
    CHECK((rate > 0 && rate < 2000));
}

TEST_CASE("a GPU's peaks are those of the architecture that the driver reports") {
  const cuda::Simulator simulator(Path(PROGRAMS_FOLDER) / "shuffle.cu", {.architecture = "sm_90"});
  const CompiledModel model(program("shuffle"), {.simulated = true});
  const Peaks peaks = lookUpGpuPeaks().value();
  CHECK(peaks.source == "from the data sheet of the H100 SXM");
  CHECK(peaks.gigaflopsPerSecond.at("fp16") == 989e3);
  CHECK(peaks.bandwidthFor(1e9) == 3350);
}
