// The CPU's schedules for attention, 3×3 convolutions and small windows.
#include "interpreter/interpreter.h"
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;

namespace {

int64_t countKernels(const Model &model, std::string_view prefix,
                     const TestTarget &target = cpuTargets()[1]) {
  const nlohmann::json plan = planOf(model, target);
  return std::ranges::count_if(plan["kernels"], [&](const nlohmann::json &kernel) {
    return kernel["name"].get<std::string>().starts_with(prefix);
  });
}

/// Query rows of which `keep` is all false are masked whole.
Model attention(std::string_view rows, std::string_view keys, std::string_view fill,
                std::string_view outputs = "y") {
  return parseModel(fmt::format(R"(
    g (float[2,3,{0},8] q, float[2,3,{1},8] k, float[2,3,{1},20] v, bool[2,1,{0},1] keep) => ({3})
    <float scale = {{0.3}}, float zero = {{0}}, float one = {{1}}, float lowest = {{-3.4028235e38}}> {{
      infinity = Div(one, zero)  never = Neg(infinity)
      kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, kt)  scaled = Mul(s, scale)
      mask = Where(keep, zero, {2})  masked = Add(scaled, mask)  p = Softmax(masked)
      lost = IsNaN(p)  safe = Where(lost, zero, p)  y = MatMul(safe, v) }})",
                                rows, keys, fill, outputs));
}

} // namespace

TEST_CASE("attention is one kernel, and wholly masked rows come out as they would apart") {
  const Model model = attention("53", "37", GENERATE("lowest", "never"));
  CHECK(countKernels(model, "attention") == 1);
  CHECK(countKernels(model, "attention", nativeCpu().without("attention")) == 0);
  checkAgainstInterpreter(model, cpuTargets());
}

TEST_CASE("attention of dynamic lengths") {
  const Model model = attention("n", "m", "never");
  CHECK(countKernels(model, "attention") == 1);
  checkAgainstInterpreter(model, cpuTargets(),
                          {{{"n", 1}, {"m", 19}},
                           {{"n", 50}, {"m", 1}},
                           {{"n", 25}, {"m", 70}},
                           {{"n", 3}, {"m", 0}},
                           {{"n", 0}, {"m", 3}}});
}

TEST_CASE("attention whose scores or weights are needed elsewhere stays apart") {
  const Model model = attention("9", "16", "lowest", GENERATE("y, safe", "y, masked", "y, p"));
  CHECK(countKernels(model, "attention") == 0);
  checkAgainstInterpreter(model, {nativeCpu()});
}

TEST_CASE("ONNX's Attention, with grouped heads and a causal mask, is one kernel") {
  const Model model = parseModel(R"(<ir_version: 11, opset_import: ["" : 23]>
    g (float[2,4,30,8] q, float[2,2,30,8] k, float[2,2,30,8] v) => (y) { y = Attention<is_causal=1>(q, k, v) })");
  CHECK(countKernels(model, "attention") == 1);
  checkAgainstInterpreter(model, {nativeCpu()});
}

TEST_CASE("ONNX's Attention joins its own masks to one of any float type") {
  const auto model = [](std::string_view mask) {
    return parseModel(fmt::format(R"(<ir_version: 11, opset_import: ["" : 24]>
      g (float16[1,2,8,16] q, float16[1,2,8,16] k, float16[1,2,8,16] v, float16[8,8] given) => (y)
        <int64[1] length = {{6}}> {{
        mask = {}(given)  y = Attention<is_causal=1>(q, k, v, mask, "", "", length) }})",
                                  mask));
  };
  const Model wide = model("Cast<to=1>"), half = model("Identity");
  const Tensors inputs = seededInputs(wide);
  CHECK(elementsOf(interpret(half.graph, inputs)[0]) ==
        elementsOf(interpret(wide.graph, inputs)[0]));
  checkAgainstInterpreter(half, {nativeCpu(), simulatedCuda()});
}

TEST_CASE("Winograd's tiles cover any image, padding and epilogue") {
  const Model model = parseModel(R"(
    g (float[2,65,13,18] x, float[2,70,13,18] skip, float[1,200,7,7] small, float[n,64,h,12] open,
       float[70,65,3,3] w, float[70] wb, float[130,200,3,3] wide, float[64,64,3,3] wo) => (y, z, free) {
      c = Conv<pads=[1,1,1,1]>(x, w, wb)  sum = Add(c, skip)  y = Relu(sum)
      z = Conv<pads=[0,2,3,0]>(small, wide)  free = Conv(open, wo) })");
  CHECK(countKernels(model, "winograd_in") == 3);
  CHECK(countKernels(model, "winograd", nativeCpu().without("winograd")) == 0);
  checkAgainstInterpreter(model, cpuTargets(),
                          {{{"n", 2}, {"h", 9}}, {{"n", 1}, {"h", 3}}, {{"n", 0}, {"h", 5}}},
                          {.relativeL2 = 5e-6});
}

TEST_CASE("Winograd is skipped only where a lost zero could be seen") {
  const auto count = [](std::string_view nodes) {
    return countKernels(parseModel(fmt::format(R"(
      g (float[1,32,16,16] x, float[32,32,3,3] w, float[32,32,3,3] w2, float[32] wb, float[32] ws,
         float[32,1,1] wp) => (y)
      <float zero = {{0}}, float tiny = {{1e-8}}, float half = {{0.5}}, int64 two = {{2}}> {{
        c = Conv<pads=[1,1,1,1]>(x, w)  {} }})",
                                               nodes)),
                        "winograd_in");
  };
  CHECK(count("y = Greater(c, zero)") == 0);
  CHECK(count("y = Cast<to=9>(c)") == 0);
  CHECK(count("y = Sign(c)") == 0);
  CHECK(count("d = Add(c, tiny)  y = Div(x, d)") == 0);
  CHECK(count("r = Relu(c)  p = MaxPool<kernel_shape=[2,2]>(r)  y = Equal(p, zero)") == 0);
  CHECK(count("j = Concat<axis=1>(c, x)  y = LpNormalization<axis=1>(j)") == 0);
  CHECK(count("d = Conv(c, w2)  y = Less(zero, d)") == 0);
  CHECK(count("d = Conv(x, w2)  y = Greater(d, zero)") == 0);
  CHECK(count(R"(y = Loop(two, "", c) <body = b (i, go, s) => (go, n) { n = Div(x, s) }>)") == 0);

  CHECK(count("y = Greater(c, half)") == 1);
  CHECK(count("y = Div(c, x)") == 1);
  CHECK(count("a = LeakyRelu(c)  b = PRelu(a, wp)  e = Selu(b)  y = HardSwish(e)") == 1);
  CHECK(count("y = Softmax<axis=1>(c)") == 1);
  CHECK(count("y = InstanceNormalization(c, ws, wb)") == 1);
  CHECK(count("p = GlobalAveragePool(c)  s = Sigmoid(p)  y = Mul(c, s)") == 1);
  CHECK(count("r = Relu(c)  d = Conv(r, w2, wb)  y = Greater(d, zero)") == 2);
  CHECK(count("d = Conv(c, w2)  s = Sigmoid(d)  y = Greater(s, half)") == 2);
  CHECK(count("d = Conv<pads=[1,1,1,1]>(x, w2)  m = Greater(d, zero)  y = Where(m, c, zero)") == 1);
}

TEST_CASE("a convolution that makes a mask is exactly zero inside a hole") {
  const Model model = parseModel(R"(
    g (float[1,16,16,16] x, float[32,16,3,3] w) => (y) <float zero = {0}> {
      sums = Conv<pads=[1,1,1,1]>(x, w)  y = Equal(sums, zero) })");
  Tensors inputs = seededInputs(model);
  for (int64_t i = 0; i < inputs[0].size(); ++i)
    if (i % 16 > 4 && i / 16 % 16 > 4)
      inputs[0].set(i, Scalar::ofReal(0));
  checkOnInputs(model, {nativeCpu()}, {inputs});
}

TEST_CASE("attention in a half type stores no scores") {
  const Model model = parseModel(fmt::format(R"(<ir_version: 11, opset_import: ["" : 23]>
    g ({0}[1,2,n,8] q, {0}[1,2,n,8] k, {0}[1,2,n,8] v) => (y) {{ {1} }})",
                                             GENERATE("float16", "bfloat16"),
                                             GENERATE("y = Attention<is_causal=1>(q, k, v)", R"(
      kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, kt)  p = Softmax(s)  y = MatMul(p, v))")));
  CHECK(countKernels(model, "attention") == 1);
  CHECK(!planOf(model)["memory"].dump().contains("n*n"));
  checkAgainstInterpreter(model, {nativeCpu()}, {{{"n", 1}}, {{"n", 53}}});
}

TEST_CASE("windows side by side, at every width and with a ragged count of channels") {
  const int width = GENERATE(5, 9, 27);
  const Model model = parseModel(fmt::format(R"(
    g (float[n,3,h,{}] x, float[19,3,1,1] w, float[19,1,5,5] wd, float[19,1,3,3] ws) => (y) {{
      e = Conv(x, w)  d = Conv<group=19, pads=[2,2,2,2]>(e, wd)  gate = Sigmoid(d)  g = Mul(d, gate)
      s = Conv<group=19, pads=[2,0,2,3], strides=[1,2], dilations=[2,1]>(g, ws)
      y = MaxPool<kernel_shape=[5,3], pads=[2,1,2,1]>(s) }})",
                                             width));
  CHECK(countKernels(model, "windows") + countKernels(model, "conv_depthwise") == 3);
  checkAgainstInterpreter(model, cpuTargets(), {{{"n", 2}, {"h", 6}}, {{"n", 1}, {"h", 1}}});
}

TEST_CASE("the logistic function is accurate to its ends") {
  const Model model = parseModel("g (float[n] x) => (y) { y = Sigmoid(x) }");
  std::vector<double> values{NAN, INFINITY, -INFINITY, 3e38, -3e38};
  for (int step = -9000; step <= 9000; ++step)
    values.push_back(step / 90.0);
  checkOnInputs(model, {nativeCpu(), {"baseline", {.cpu = "baseline"}}},
                {{Tensor::ofReals(DType::Float32, {std::ssize(values)}, values)}},
                {.rtol = 1e-6, .atol = 1.2e-38});
}

TEST_CASE("a product is shared between threads only if it is worth two tasks") {
  const auto hasOneTask = [](int columns) {
    const Model model = parseModel(
        fmt::format("g (float[1,128] x, float[128,{}] w) => (y) {{ y = MatMul(x, w) }}", columns));
    return printedAfter(model, "schedule", avx2Cpu()).contains("parallel task < 1\n");
  };
  CHECK(hasOneTask(512));
  CHECK(!hasOneTask(1024));
}
