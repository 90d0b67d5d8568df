// The kernels that a decoded token runs.
#include "models/model_writer.h"
#include "models/random_bytes.h"
#include "targets/cuda/launches.h"

#include <catch2/generators/catch_generators.hpp>

using namespace modelc;
using namespace modelc::test;

namespace {

constexpr const char *opsets = R"(<ir_version: 11, opset_import: ["" : 23, "com.microsoft" : 1]>)";

Model spelledOut(std::string_view queries, int depth, int width) {
  return parseModel(fmt::format(R"(
    g (float[1,12,{0},{1}] q, float[1,12,n,{1}] k, float[1,12,n,{2}] v) => (y) {{
      t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v) }})",
                                queries, depth, width));
}

Model causal(int headSize) {
  return parseModel(opsets + fmt::format(R"(
    g (float[1,6,n,{0}] q, float[1,2,n,{0}] k, float[1,2,n,{0}] v,
       float[1,2,p,{0}] pk, float[1,2,p,{0}] pv) => (y) {{
      y, k2, v2 = Attention<is_causal=1>(q, k, v, "", pk, pv) }})",
                                         headSize));
}

/// The half of a decoder's layer that follows attention.
Model feedForward(int bits, int block, int level) {
  const auto product = [&](std::string_view x, std::string_view w, int depth, int columns) {
    return fmt::format("com.microsoft.MatMulNBits<K={}, N={}, bits={}, block_size={}, "
                       "accuracy_level={}>({}, {}, {}s)",
                       depth, columns, bits, block, level, x, w, w);
  };
  const auto weights = [&](std::string_view w, int depth, int columns) {
    return fmt::format("uint8[{},{},{}] {}, float[{}] {}s", columns, depth / block,
                       block * bits / 8, w, columns * depth / block, w);
  };
  return quantizedModel(opsets + fmt::format(R"(
    g (float[b,n,192] x, float[192] wnorm, {}, {}, {}) => (y) {{
      h = RMSNormalization(x, wnorm)  gate = {}  s = Sigmoid(gate)  up = {}  m = Mul(s, up)
      down = {}  y = Add(x, down) }})",
                                             weights("wg", 192, 320), weights("wu", 192, 320),
                                             weights("wd", 320, 192), product("h", "wg", 192, 320),
                                             product("h", "wu", 192, 320),
                                             product("m", "wd", 320, 192)));
}

} // namespace

TEST_CASE("one query's attention is one launch, split over its keys") {
  for (const Precision precision : {Precision::Fp32, Precision::Fp16}) {
    const std::vector launches =
        launchesOf(spelledOut("1", 64, 64), hopper(precision), {{"n", 4096}});
    REQUIRE(launches.size() == 1);
    CHECK(launches[0].blocks >= 48);
  }
}

TEST_CASE("split attention with any number of keys, and heads of any size") {
  const auto [depth, width] = GENERATE(table<int, int>({{64, 64}, {256, 200}, {9, 7}}));
  checkAgainstInterpreter(spelledOut("m", depth, width), {simulatedCuda()},
                          {{{"m", 1}, {"n", 1}},
                           {{"m", 2}, {"n", 700}},
                           {{"m", 19}, {"n", 130}},
                           {{"m", 1}, {"n", 0}}});
}

TEST_CASE("causal attention of grouped heads, for a prompt and for a token") {
  const int headSize = GENERATE(32, 256);
  const Model model = causal(headSize);
  const std::vector<DimensionValues> sizes{
      {{"n", 140}, {"p", 0}}, {{"n", 1}, {"p", 300}}, {{"n", 5}, {"p", 70}}};
  checkAgainstInterpreter(model, {simulatedCuda()}, sizes);
  const TestTarget reduced = simulatedCuda().in(Precision::Fp16);
  CHECK(launchesOf(model, reduced, sizes[0]).back().schedule.starts_with("flash"));
  checkAgainstInterpreter(model, {reduced}, sizes, {.relativeL2 = 0x1p-10});
}

TEST_CASE("attention does not read the tiles that a causal mask hides") {
  const Model model = parseModel(opsets + std::string(R"(
    g (float[1,1,512,16] q, float[1,1,512,16] k, float[1,1,512,16] v) => (y) {
      y = Attention<is_causal=1>(q, k, v) })"));
  Tensors inputs = seededInputs(model);
  std::vector<double> values = elementsOf(inputs[2]);
  values.back() = std::nan("");
  inputs[2] = Tensor::ofReals(DType::Float32, inputs[2].extents(), values);
  for (const Precision precision : {Precision::Fp32, Precision::Fp16}) {
    const std::vector<double> y =
        elementsOf(Executable(model, simulatedCuda().in(precision)).run(inputs)[0]);
    CHECK(std::ranges::none_of(y.begin(), y.begin() + (384 * 16),
                               [](double x) { return std::isnan(x); }));
    CHECK(std::isnan(y.back()));
  }
}

TEST_CASE("a row times packed weights, with its norm, is one launch") {
  const auto [bits, block] = GENERATE(table<int, int>({{4, 32}, {4, 16}, {2, 64}, {8, 32}}));
  const Model model = feedForward(bits, block, 0);
  CHECK(launchesOf(model, hopper(), {{"b", 1}, {"n", 1}}).size() == 2);
  checkAgainstInterpreter(model, {simulatedCuda()},
                          {{{"b", 1}, {"n", 1}}, {{"b", 1}, {"n", 3}}, {{"b", 2}, {"n", 0}}},
                          {.relativeL2 = 1e-5});
}

TEST_CASE("rounding the activations to int8 takes no launch either") {
  const Model model = feedForward(4, 32, 4);
  CHECK(launchesOf(model, hopper(), {{"b", 1}, {"n", 1}}).size() == 2);
  checkAgainstInterpreter(model, {simulatedCuda()}, {{{"b", 1}, {"n", 1}}}, {.relativeL2 = 1e-5});
}

TEST_CASE("quantized weights are widened on their way to tensor cores, and not into memory") {
  const std::string type = GENERATE("int4", "int8");
  const Model model = quantizedModel(opsets + fmt::format(R"(
    g (float[n,512] x, {0}[512,200] w, float[16,200] ws, {0}[16,200] wz) => (y) {{
      d = DequantizeLinear<axis=0, block_size=32>(w, ws, wz)  y = MatMul(x, d) }})",
                                                          type));
  const TestTarget target = simulatedCuda().in(GENERATE(Precision::Tf32, Precision::Fp16));
  const nlohmann::json plan = planOf(model, target);
  CHECK(plan["memory"]["weights_bytes"] < 512 * 200 * (type == "int4" ? 0.75 : 1.25));
  for (const nlohmann::json &kernel : plan["kernels"])
    CHECK((kernel["name"].get<std::string>().starts_with("matmul") ||
           kernel["inputs"] == nlohmann::json::array({"x"})));
  checkAgainstInterpreter(model, {target}, {{{"n", 1}}, {{"n", 37}}}, {.relativeL2 = 0x1p-10});
}

TEST_CASE("squeeze-and-excite is folded into its pooling") {
  const Model model = parseModel(R"(
    g (float[b,24,n,9] image, float[24,24,1,1] w, float[6,24,1,1] w1, float[24,6,1,1] w2) => (y) {
      x = Conv(image, w)  m = GlobalAveragePool(x)
      a = Conv(m, w1)  r = Relu(a)  c = Conv(r, w2)  gate = Sigmoid(c)  y = Mul(x, gate) })");
  CHECK(launchesOf(model, hopper(), {{"b", 1}, {"n", 90}}).size() == 3);
  checkAgainstInterpreter(model, {simulatedCuda()},
                          {{{"b", 1}, {"n", 90}}, {{"b", 1}, {"n", 1}}, {{"b", 2}, {"n", 5}}});
}
