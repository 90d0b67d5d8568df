#include "ir/graph/builder.h"
#include "models/model_writer.h"
#include "models/targets.h"

#include <nlohmann/json.hpp>

#include <cmath>

using namespace modelc;
using namespace modelc::test;

namespace {

/// Floats spread evenly over all bit patterns, and those around each point where a function
/// changes its formula, overflows or underflows.
Tensor sweepOfFloats() {
  constexpr uint32_t stride = 2039;
  constexpr int neighbours = 2000;
  std::vector<double> values;
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += stride)
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  for (const float special : {0.0F, 0x1p-126F, 0x1p-24F, 0.34657359F, 0.70710678F, 1.0F, 1.4142135F,
                              3.92F, 9.02F, 87.336544F, 88.722839F, 103.97208F, INFINITY})
    for (const float centre : {special, -special})
      for (int step = -neighbours; step <= neighbours; ++step)
        values.push_back(std::bit_cast<float>(std::bit_cast<uint32_t>(centre) + step));
  return Tensor::ofReals(DType::Float32, {std::ssize(values)}, values);
}

double unitsInTheLastPlace(double actual, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(actual))
    return actual == rounded || (std::isnan(actual) && std::isnan(exact)) ? 0 : INFINITY;
  return std::abs(actual - exact) / std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23);
}

} // namespace

TEST_CASE("vector math is within its stated error, with and without FMA") {
  const std::vector<std::pair<Op, double (*)(double)>> functions{
      {Op::Exp, ::exp},     {Op::Expm1, ::expm1}, {Op::Log, ::log},
      {Op::Log1p, ::log1p}, {Op::Tanh, ::tanh},   {Op::Erf, ::erf}};
  const Tensor sweep = sweepOfFloats();

  // ONNX has no operator for expm1 or log1p.
  const Value x("x", DType::Float32, {sweep.size()});
  Builder builder({"math", "Math"});
  Graph graph{.inputs = {x}};
  for (const auto &[op, exact] : functions)
    graph.outputs.push_back(
        builder.map(x.shape(), [&](const Indices &at) { return unary(op, x(at)); }));
  graph.nodes = {
      {Composite{"Math", {}, builder.takeNodes()}, {x}, graph.outputs, {{"math", "Math"}}}};

  for (const char *processor : {"native", "baseline"}) {
    const Tensors results =
        Executable({.graph = graph}, {.options = {.cpu = processor}}).run({sweep});
    for (size_t f = 0; f < functions.size(); ++f) {
      std::pair<double, double> worst;
      for (int64_t i = 0; i < sweep.size(); ++i) {
        const double at = sweep.realAt(i);
        worst = std::max(worst,
                         {unitsInTheLastPlace(results[f].realAt(i), functions[f].second(at)), at});
      }
      CAPTURE(processor, spelling(functions[f].first), worst.second);
      CHECK(worst.first <= 8);
    }
  }
}

TEST_CASE("the number of threads does not change a bit") {
  const Model model = independent({
      "MatMul(float[150,300], const float[300,250])",
      "Conv<pads=[1,1,1,1]>(float[2,8,30,30], const float[24,8,3,3])",
      "Softmax(float[300,301])",
      "ReduceSum(float[500,9000], int64[1] {0})",
      "Erf(float[100003])",
  });
  const nlohmann::json plan = planOf(model);
  for (const nlohmann::json &kernel : plan["kernels"])
    if (kernel["flops"] > 0)
      REQUIRE(kernel["variants"][0]["tasks"] > 1);

  const Executable executable(model, nativeCpu());
  const Tensors inputs = seededInputs(model);
  const Tensors alone = executable.run(inputs, 1);
  CHECK(haveSameBits(alone, executable.run(inputs, 2)));
  CHECK(haveSameBits(alone, executable.run(inputs, 5)));
}

TEST_CASE("a MatMul with dynamic rows has a variant for one row") {
  const Model model = independent({"MatMul(float[m,12], const float[12,21])"});
  const nlohmann::json variants = planOf(model)["kernels"].at(0)["variants"];
  REQUIRE(variants.size() == 2);
  CHECK(variants[0]["guard"] == "m == 1");
  CHECK(variants[1]["guard"].is_null());
}

TEST_CASE("the last tiles share their rows evenly") {
  const Model model = independent(
      {"MatMul(float[128,12], const float[12,16])", "MatMul(float[49,40], const float[40,35])",
       "MatMul(float[3,14,9], float[3,9,16])", "MatMul(float[7,9], const float[9,16])"});
  checkAgainstInterpreter(model, cpuTargets());
}

TEST_CASE("a depthwise convolution of halves widens its weights when compiling") {
  const Model model = parseModel(R"(
    g (float16[1,4,6,9] x, float16[24,4,1,1] w1, float16[24,1,3,3] w2) => (y) {
      a = Conv(x, w1)  b = Relu(a)  y = Conv<group=24, pads=[1,1,1,1]>(b, w2) })");
  CHECK(!printedAfter(model, "widen-halves").contains("float32(w2["));
  const Tensors inputs = seededInputs(model);
  CHECK(haveSameBits(Executable(model, nativeCpu()).run(inputs),
                     Executable(model, nativeCpu().without("widen-halves")).run(inputs)));
}

TEST_CASE("halves that a product reads are stored widened, with the same results") {
  const Model model = parseModel(R"(
    g (float16[9,24] x, float16[24,40] w1, float16[40,17] w2) => (y) {
      a = Sigmoid(x)  b = MatMul(a, w1)  c = Relu(b)  y = MatMul(c, w2) })");
  const TestTarget narrow = nativeCpu().without("widen-halves");
  CHECK(kernelOps(model, nativeCpu()).size() == 3);
  CHECK(kernelOps(model, narrow).size() == 5);
  const Tensors inputs = seededInputs(model);
  CHECK(haveSameBits(Executable(model, nativeCpu()).run(inputs),
                     Executable(model, narrow).run(inputs)));
}
