// Reductions, scans and scatters that are shared out among blocks.
#include "interpreter/interpreter.h"
#include "models/model_writer.h"
#include "targets/cuda/launches.h"

#include <catch2/generators/catch_generators.hpp>

#include <cmath>

using namespace modelc;
using namespace modelc::test;

namespace {

int64_t fewestBlocks(const std::string &call, const DimensionValues &sizes = {}) {
  return std::ranges::min(launchesOf(independent({call}), hopper(), sizes), {}, &SeenLaunch::blocks)
      .blocks;
}

Tensor floats(const Extents &extents, const std::function<double(int64_t)> &element) {
  std::vector<double> values(elementCount(extents));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = element(static_cast<int64_t>(i));
  return Tensor::ofReals(DType::Float32, extents, values);
}

} // namespace

TEST_CASE("a large input with few results is read by many blocks") {
  CHECK(fewestBlocks("ArgMax<axis=1>(float[1,151936])") >= 8);
  CHECK(fewestBlocks("ArgMax<axis=1>(float[1,n])", {{"n", 151936}}) >= 8);
  CHECK(fewestBlocks("CumSum(float[1,151936], int64 {1})") >= 8);
  CHECK(fewestBlocks("ReduceMean(float[1,3,1024,1024])") >= 100);
  CHECK(fewestBlocks("ReduceMean(float[1,3,1024,1024], int64[2] {2,3})") >= 100);
  CHECK(fewestBlocks("ReduceSum(float[1048576,3], int64[1] {0})") >= 100);
  CHECK(fewestBlocks("InstanceNormalization(float[1,32,1048576], float[32], float[32])") >= 100);
  CHECK(fewestBlocks("ScatterElements<reduction=\"add\">(float[9999,64], int64[99999,64], "
                     "float[99999,64])") >= 100);
}

TEST_CASE("split reductions along rows and along columns, on both sides of their guards") {
  checkAgainstInterpreter(
      independent({"ReduceMean(float[3,n])", "ReduceMax(int32[2,n], int64[1] {1})",
                   "ReduceSum(float[n,12], int64[1] {0})", "ReduceMin(uint8[n,2,35], int64[1] {0})",
                   "Softmax(float[2,n])", "LogSoftmax<axis=0>(float[n,20])",
                   "InstanceNormalization(float[1,2,n], float[2], float[2])"}),
      {simulatedCuda()}, {{{"n", 1}}, {{"n", 255}}, {{"n", 2048}}, {{"n", 9001}}});
}

TEST_CASE("a split normalization also stores its statistics") {
  checkAgainstInterpreter(parseModel(R"(
    g (float[3,20000] x, float[20000] w) => (y, mean, scale) {
      y, mean, scale = LayerNormalization(x, w) })"),
                          {simulatedCuda()});
}

TEST_CASE("ArgMax and ArgMin find the first or last of equals, and NaN, in any block") {
  const Model model = parseModel(R"(
    g (float[4,n] x) => (a, b, c, d, e) {
      a = ArgMax<axis=1>(x)  b = ArgMax<axis=1, select_last_index=1>(x)  c = ArgMin<axis=1>(x)
      t = Transpose(x)  u = Cast<to=11>(t)  v = Concat<axis=1>(u, u)
      d = ArgMin<axis=0, select_last_index=1>(v)  e = ArgMax<axis=0>(v) })");
  std::vector<Tensors> runs;
  for (const int64_t n : {5, 100, 9000}) {
    runs.push_back({floats({4, n}, [&](int64_t i) {
      const double tied = static_cast<double>((i * 7 % n) % 5);
      return std::array{tied, minusInfinity, -minusInfinity,
                        i % (n / 3) == 1 ? std::nan("") : tied}[i / n];
    })});
  }
  checkOnInputs(model, {simulatedCuda()}, runs);
}

TEST_CASE("running sums of any length, in either direction") {
  checkAgainstInterpreter(independent({"CumSum(int64[2,n], int64 {1})",
                                       "CumSum<exclusive=1, reverse=1>(int32[n], int64 {0})",
                                       "CumSum(double[n,3], int64 {0})",
                                       "CumSum(int32[1,12288], int64 {1})", "NonZero(bool[n])"}),
                          {simulatedCuda()},
                          {{{"n", 127}}, {{"n", 128}}, {{"n", 1025}}, {{"n", 7001}}});
}

TEST_CASE("TopK of a long row counts across blocks") {
  const Model model = parseModel(R"(
    g (float[1,16400] x) => (top, places) <int64[1] k = {20}> { top, places = TopK(x, k) })");
  CHECK(printedAfter(model, "plan", simulatedCuda()).contains("split reduction"));
  checkAgainstInterpreter(model, {simulatedCuda()});
}

TEST_CASE("lines with the same indices share their lists of updates") {
  const auto linkingBlocks = [](const std::string &call) {
    const auto launches = launchesOf(independent({call}), hopper());
    const auto linking = std::ranges::find(launches, "linked scatter", &SeenLaunch::schedule);
    REQUIRE(linking != launches.end());
    return linking->blocks;
  };
  CHECK(linkingBlocks("ScatterND<reduction=\"add\">(float[99,64], int64[999,1], float[999,64])") ==
        1);
  CHECK(linkingBlocks(
            "ScatterElements<reduction=\"add\">(float[99,64], int64[999,64], float[999,64])") ==
        17);
}

TEST_CASE("colliding updates are made in their order") {
  const std::string reduction = GENERATE("add", "none");
  const Model model = parseModel(fmt::format(R"(
    g (float[50,3] x, int64[n,3] i, float[n,3] u) => (y, z) <int64[1] zero = {{0}}, int64[1] one = {{1}}> {{
      y = ScatterElements<reduction="{0}">(x, i, u)
      rows = Slice(i, zero, one, one)  z = ScatterND<reduction="{0}">(x, rows, u) }})",
                                             reduction));
  const Executable executable(model, simulatedCuda());
  for (const int64_t n : {0, 288, 289, 4000}) {
    Tensors inputs = seededInputs(model, {{"n", n}});
    std::vector<int64_t> targets(3 * n);
    for (int64_t i = 0; i < 3 * n; ++i)
      targets[i] = (i * i % 97) - 48;
    inputs[1] = Tensor::ofIntegers(DType::Int64, {n, 3}, targets);
    CHECK(haveSameBits(executable.run(inputs), interpret(model.graph, inputs)));
  }
}

TEST_CASE("a sum of dynamic length has no float64 arithmetic") {
  const Model model =
      independent({"Softmax(float[4,n])", "ReduceSum(float[n,m], int64[1] {0})",
                   "CumSum(float[m,n], int64 {0})", "GlobalAveragePool(float[1,8,n,m])"});
  const std::string loops = printedAfter(model, "schedule", simulatedCuda());
  CHECK(loops.contains("float32"));
  CHECK(!loops.contains("float64"));
}

TEST_CASE("the report warns of a long launch that leaves the GPU idle") {
  const auto remarksOn = [](const std::string &call) {
    return planOf(independent({call}), hopper())["remarks"];
  };
  const Model serial = parseModel(R"(<ir_version: 13, opset_import: ["" : 26]>
    g (float[1,151936] x) => (y) <int64 one = {1}> { y = CumProd(x, one) })");
  CHECK(planOf(serial, hopper())["remarks"].dump().contains("leaves most of the GPU idle"));
  CHECK(remarksOn("CumSum(float[1,151936], int64 {1})").empty());
  CHECK(remarksOn("Gather(float[50000,4096], int64[1])").empty());
}

TEST_CASE("a kernel's roofline time is that of its traffic or of its arithmetic") {
  const auto timeOf = [](const std::string &call) {
    const nlohmann::json variant =
        planOf(independent({call}), hopper())["kernels"].back()["variants"][0];
    CHECK(variant["roofline_gpu"] == "H100 SXM");
    return variant["roofline_microseconds"].get<double>();
  };
  CHECK(std::abs(timeOf("Relu(float[33500,1000])") - 80) < 0.1);
  CHECK(std::abs(timeOf("MatMul(float[3350,1000], float[1000,1000])") - 100) < 0.1);
}
