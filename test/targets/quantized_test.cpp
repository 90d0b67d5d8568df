// Quantized models: integer sums must be exact, and weights must stay as small as they are.
#include "models/random_bytes.h"
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include <random>

using namespace modelc;
using namespace modelc::test;
using Json = nlohmann::json;

namespace {

bool hasKernel(const Json &plan, std::string_view prefix) {
  return std::ranges::any_of(plan["kernels"], [&](const Json &kernel) {
    return kernel["name"].get<std::string>().starts_with(prefix);
  });
}

} // namespace

TEST_CASE("integer MatMuls are exact at odd, even and dynamic depths") {
  const Model model = quantizedModel(R"(
    g (uint8[n,37] x, uint8[2,5,k] p, int8[2,k,19] q, uint8 zero, int8[37,35] w, uint8[37,21] wu, uint8[21] wzeros) => (plain, byColumn, live) {
      plain = MatMulInteger(x, w, zero)  byColumn = MatMulInteger(x, wu, zero, wzeros)
      live = MatMulInteger(p, q, zero) })");
  CHECK(hasKernel(planOf(model), "int8_matmul"));
  checkOnBytes(
      model, allTargets(),
      {{{"n", 1}, {"k", 1}}, {{"n", 13}, {"k", 18}}, {{"n", 6}, {"k", 0}}, {{"n", 2}, {"k", 11}}});
}

TEST_CASE("integer MatMuls are exact with each pair of signs, wherever the zero points vary") {
  const std::string left = GENERATE("uint8", "int8"), right = GENERATE("uint8", "int8");
  const Model model = quantizedModel(fmt::format(R"(
    g ({0}[n,40] x, {1}[40,21] live, {0}[n] rows, {0}[n,40] everywhere, {0} wzero, {1}[40,70] w, {1}[70] wzeros, {1}[21] zeros)
      => (constants, byRow, computed, alongK) {{
      constants = MatMulInteger(x, w, wzero, wzeros)  byRow = MatMulInteger(x, w, rows, wzeros)
      computed = MatMulInteger(x, live, rows, zeros)  alongK = MatMulInteger(x, w, everywhere) }})",
                                                 left, right));
  checkOnBytes(model, allTargets(), {{{"n", 13}}, {{"n", 1}}});
}

TEST_CASE(
    "without VNNI, small weights are summed in 16 bits, and large ones among them are split") {
  const auto [largest, schedule] = GENERATE(table<int, std::string>({
      {64, "runs of 1"},
      {32, "runs of 2"},
      {8, "runs of 8"},
  }));
  // The first columns reach the limit of each sum, on either side.
  constexpr int64_t depth = 1024, columns = 24;
  std::mt19937 random(3);
  Tensor weights(DType::Int8, {depth, columns});
  for (int64_t i = 0; i < weights.size(); ++i) {
    const int64_t any = static_cast<int64_t>(random() % (2 * largest)) - largest;
    const int64_t k = i / columns, column = i % columns;
    const int64_t usual = column == 0 ? largest : column == 1 ? -largest : any;
    const int64_t outlier = column % 2 ? INT8_MIN : INT8_MAX;
    weights.set(i, Scalar::ofInteger(k / 2 == 50 ? outlier : usual));
  }
  ImportOptions options;
  options.constants.emplace("w", weights);
  const Model model = parseModel(
      "g (uint8[n,1024] x, int8[1024,24] w) => (y) { y = MatMulInteger(x, w) }", options);
  CHECK(printedAfter(model, "plan", avx2Cpu()).contains(schedule));
  checkOnInputs(model, cpuTargets(),
                {{randomBytes(DType::UInt8, {13, depth}, random)},
                 {Tensor::ofIntegers(DType::UInt8, {1, depth}, std::vector<int64_t>(depth, 255))}});
}

TEST_CASE("activations get the sign that the CPU multiplies, so that no product copies them") {
  const std::string type = GENERATE("int8", "uint8");
  const Model model = quantizedModel(fmt::format(R"(
    g (float[1,16,6,5] x, int8[16,16,1,1] w1, int8[16,1,3,3] w2, int8[16,16,3,3] w3) => (y)
    <float s = {{0.0078125}}, float t = {{4}}, float u = {{2048}}, float one = {{1}}, {0} z = {{5}}> {{
      k1 = DequantizeLinear(w1, one)  k2 = DequantizeLinear(w2, s)  k3 = DequantizeLinear(w3, one)
      q0 = QuantizeLinear(x, s, z)  d0 = DequantizeLinear(q0, s, z)  c1 = Conv<pads=[1,1,1,1]>(d0, k3)
      q1 = QuantizeLinear(c1, t, z)  d1 = DequantizeLinear(q1, t, z)  c2 = Conv(d1, k1)
      c3 = Conv<group=16, pads=[1,1,1,1]>(d1, k2)  q2 = QuantizeLinear(c3, t, z)
      d2 = DequantizeLinear(q2, t, z)  sum = Add(c2, d2)  r = Relu(sum)  y = QuantizeLinear(r, u, z) }})",
                                                 type));
  for (const TestTarget &target : cpuTargets())
    if (target.name == "avx512" || target.name == "neon")
      CHECK(!printedAfter(model, "plan", target).contains("y.padded"));
  checkOnBytes(model, concat(cpuTargets(), {nativeCpu().without("match-byte-signs"),
                                            nativeCpu().without("fold-requantization")}));
}

TEST_CASE("activations stay bytes through Concat, pooling and Add") {
  const Model model = quantizedModel(R"(
    g (uint8[1,8,7,7] x, int8[16,8,1,1] w1, int8[5,24,1,1] w2) => (y)
    <float s = {0.5}, float t = {64}, float u = {32768}, uint8 z = {100}> {
      d0 = DequantizeLinear(x, s, z)  k1 = DequantizeLinear(w1, s)  c1 = Conv(d0, k1)
      q1 = QuantizeLinear(c1, t, z)  d1 = DequantizeLinear(q1, t, z)  both = Concat<axis=1>(d1, d0)
      q2 = QuantizeLinear(both, t, z)  d2 = DequantizeLinear(q2, t, z)
      pool = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(d2)  q3 = QuantizeLinear(pool, t, z)
      d3 = DequantizeLinear(q3, t, z)  sum = Add(d2, d3)  q4 = QuantizeLinear(sum, t, z)
      d4 = DequantizeLinear(q4, t, z)  k2 = DequantizeLinear(w2, s)  c2 = Conv(d4, k2)
      y = QuantizeLinear(c2, u, z) })");
  const auto storesFloats = [&](const TestTarget &target) {
    return printedAfter(model, "plan", target).contains("float32[1,");
  };
  CHECK(!storesFloats(nativeCpu()));
  CHECK(storesFloats(nativeCpu().without("quantize-parts")));
  checkOnBytes(model, allTargets());
}

TEST_CASE("costly functions of one byte are looked up in tables") {
  const Model model = quantizedModel(fmt::format(R"(
    g ({0}[n,8] x, int8[8,21] w, {0}[n,37] a, {0}[n,37] b) => (silu, ofInput, ofTwo)
    <float one = {{1}}, float wide = {{512}}, float s = {{0.03125}}, float share = {{0.0078125}}, {0} z = {{9}}, int8 none = {{0}}> {{
      q = QLinearMatMul(x, one, z, w, one, none, wide, z)  d = DequantizeLinear(q, s, z)
      g = Sigmoid(d)  gq = QuantizeLinear(g, share, z)  gd = DequantizeLinear(gq, share, z)
      m = Mul(d, gd)  silu = QuantizeLinear(m, s, z)
      da = DequantizeLinear(a, s, z)  db = DequantizeLinear(b, s)  e = Erf(da)  ofInput = Add(e, db)
      sum = Add(da, db)  ofTwo = Tanh(sum) }})",
                                                 GENERATE("uint8", "int8")));
  const std::string text = printedAfter(model, "tabulate-activations");
  CHECK((!text.contains("exp(") && !text.contains("erf(") && text.contains("tanh(")));
  checkOnBytes(model, cpuTargets(), {{{"n", 67}}, {{"n", 1}}});
}

TEST_CASE("a zero point that is padded is 0 there") {
  const Model model = quantizedModel(R"(
    g (uint8[8,64] x, uint8[4] z, int8[64,32] w) => (y) <int64[2] pads = {0, 4}> {
      rows = Pad(z, pads)  y = MatMulInteger(x, w, rows) })");
  checkOnBytes(model, cpuTargets());
}

TEST_CASE("the padding of uint8 weights that are too large to fold is 0") {
  const Model model = quantizedModel(R"(
    g (uint8[1,2048] x, uint8[2048,2100] w) => (y) <int64[4] pads = {0, 0, 0, 12}> {
      wide = Pad(w, pads)  y = MatMulInteger(x, wide) })");
  checkOnBytes(model, {nativeCpu()});
}

TEST_CASE("a small negative sum is dequantized to +0") {
  const Model model = quantizedModel(R"(
    g (int8[5,8] x, int8[8,19] w) => (y) <float one = {1}, float s = {1048576}, int8 z = {3}> {
      a = DequantizeLinear(x, one)  b = DequantizeLinear(w, one)  c = MatMul(a, b)
      q = QuantizeLinear(c, s, z)  d = DequantizeLinear(q, s, z)  y = Reciprocal(d) })");
  checkOnBytes(model, {nativeCpu()});
}

TEST_CASE("requantizing saturates whatever the scales are") {
  const std::string scale = GENERATE("0.0000001", "2e-38", "0", "-0.5", "1e30");
  const Model model = quantizedModel(fmt::format(R"(
    g (int8[5,64] x, int8[64,19] w) => (y) <float one = {{1}}, float s = {{{}}}, int8 z = {{-3}}> {{
      a = DequantizeLinear(x, one)  b = DequantizeLinear(w, one)  c = MatMul(a, b)  r = Relu(c)
      y = QuantizeLinear(r, s, z) }})",
                                                 scale));
  checkOnBytes(model, {nativeCpu()});
}

TEST_CASE("a normalization finds the range of its rows for a dynamic quantization") {
  const Model model = parseModel(R"(
    g (float[2,n,48] x, float[48] w) => (y, scale, zero) {
      t = LayerNormalization(x, w)  y, scale, zero = DynamicQuantizeLinear(t) })");
  CHECK(kernelOps(model, nativeCpu()).front() ==
        std::vector<std::string>{"LayerNormalization", "DynamicQuantizeLinear"});
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 7}}, {{"n", 0}}});
}

TEST_CASE("integer convolutions are exact, whatever their channels and groups") {
  const Model model = quantizedModel(R"(
    g (uint8[1,3,9,8] x, int8[2,6,5,5] z, uint8[1,1,7] line, uint8 zero, int8[10,3,3,3] w, int8[4,3,2,2] wg,
       int8[9,6,3,3] we, uint8[3,1,3,3] wd, uint8[5,1,3] wl, uint8[5] wzeros) => (odd, grouped, even, depthwise, single) {
      odd = ConvInteger<pads=[1,1,1,1], strides=[2,1]>(x, w, zero)
      grouped = ConvInteger<group=2>(z, wg)  even = ConvInteger<pads=[0,2,1,0]>(z, we)
      depthwise = ConvInteger<group=3, pads=[1,1,1,1]>(x, wd, zero, zero)
      single = ConvInteger(line, wl, zero, wzeros) })");
  CHECK(hasKernel(planOf(model), "int8_conv"));
  checkOnBytes(model, allTargets());
}

TEST_CASE("on tensor cores, a convolution's padding is its zero point") {
  const std::string type = GENERATE("uint8", "int8");
  const Model model = quantizedModel(fmt::format(R"(
    g ({0}[2,3,9,9] image, {0} zero, int8[32,3,3,3] w1, int8[40,32,3,3] w2) => (y) <float scale = {{0.01}},
       int8 none = {{0}}> {{
      x = QLinearConv<pads=[1,1,1,1]>(image, scale, zero, w1, scale, none, scale, zero)
      y = ConvInteger<pads=[1,2,1,0]>(x, w2, zero) }})",
                                                 type));
  const Json kernel = planOf(model, simulatedCuda())["kernels"].back();
  CHECK(kernel["variants"][0]["tensor_cores"] == "int8");
  // The image is read where the first convolution has left it.
  CHECK(kernel["inputs"].dump().contains("\"x\""));
  checkOnBytes(model, {simulatedCuda()});
}

TEST_CASE("dequantized operands are multiplied as integers, and their weights stay bytes") {
  const Model model = quantizedModel(R"(
    g (uint8[1,16,6,6] x, int8[32,16,3,3] w, float[32] wscales, float[32] wbias, int8[64,96] wm, float[64] wrows) => (image, rows)
    <float s = {0.02}, uint8 z = {120}, int64[2] flat = {6, 96}> {
      real = DequantizeLinear(x, s, z)  filter = DequantizeLinear<axis=0>(w, wscales)
      c = Conv<pads=[1,1,1,1]>(real, filter, wbias)  image = Relu(c)
      matrix = DequantizeLinear<axis=0>(wm, wrows)  r = Reshape(real, flat)
      rows = Gemm<transB=1>(r, matrix) })");
  for (const TestTarget &target : bothDevices()) {
    const Json plan = planOf(model, target);
    CHECK((hasKernel(plan, "int8_conv") || hasKernel(plan, "int8_winograd")));
    CHECK(hasKernel(plan, "int8_matmul"));
    CHECK(plan["remarks"].empty());
    CHECK(plan["memory"]["weights_bytes"] < 1.2 * ((32 * 16 * 9) + (64 * 96)));
  }
  checkOnBytes(model, concat(allTargets(), {nativeCpu().without("integer-products"),
                                            nativeCpu().withoutFusion()}));
}

TEST_CASE("what stays in float says why, and keeps its weights small all the same") {
  const auto [nodes, reason] = GENERATE(table<std::string, std::string>({
      {"m = DequantizeLinear(w, wcolumns)  y = MatMul(f, m)",
       "its first operand is not dequantized from 8-bit integers to float32"},
      {"r = DequantizeLinear(x, s)  m = DequantizeLinear<axis=0>(w, wrows)  y = MatMul(r, m)",
       "its second operand's scale varies within a sum"},
      {"r = DequantizeLinear(x, s)  m = DequantizeLinear<axis=0, block_size=32>(w, wblocks)  y = "
       "MatMul(r, m)",
       "its second operand's scale varies within a sum"},
  }));
  const Model model = quantizedModel(fmt::format(R"(<ir_version: 10, opset_import: ["" : 21]>
    g (uint8[7,128] x, float[7,128] f, int8[128,61] w, float[61] wcolumns, float[128] wrows, float[4,61] wblocks) => (y)
    <float s = {{0.5}}> {{ {} }})",
                                                 nodes));
  for (const TestTarget &target : bothDevices()) {
    const Json plan = planOf(model, target);
    CHECK(plan["remarks"].at(0)["text"] == "stays in float: " + reason);
    CHECK(plan["memory"]["weights_bytes"] < 1.5 * 128 * 61);
  }
  checkOnBytes(model, bothDevices());
}

TEST_CASE("a sum that might overflow int32 stays in float") {
  const Model model =
      quantizedModel(R"(g (uint8[2,40000] x, uint8[40000,8] k) => (y) <float s = {1}> {
    a = DequantizeLinear(x, s)  b = DequantizeLinear(k, s)  y = MatMul(a, b) })");
  CHECK(planOf(model)["remarks"].at(0)["text"].get<std::string>().contains("might overflow"));
}

TEST_CASE("quantizing saturates, and takes NaN to zero") {
  const Model model =
      parseModel(R"(g (float[9] x) => (u, i) <float s = {0.5}, uint8 z = {3}, int8 k = {-3}> {
    u = QuantizeLinear(x, s, z)  i = QuantizeLinear(x, s, k) })");
  checkOnInputs(model, allTargets(),
                {{Tensor::ofReals(DType::Float32, {9},
                                  {NAN, INFINITY, -INFINITY, 3e9, -3e9, 0.25, 0.75, 126, -64})}});
}
