// --precision: products on tensor cores, and what stays in float32.
#include "interpreter/interpreter.h"
#include "models/model_writer.h"
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include <cmath>

using namespace modelc;
using namespace modelc::test;

namespace {

/// Each operand is off by up to half a unit in its last place, and so then is a sum of products.
Tolerance toleranceFor(Precision precision) {
  return {.relativeL2 = precision == Precision::Bf16 ? 0x1p-7 : 0x1p-10};
}

Precision eachLowerPrecision() {
  return GENERATE(Precision::Tf32, Precision::Fp16, Precision::Bf16);
}

void checkIn(Precision precision, const Model &model,
             const std::vector<DimensionValues> &sizes = {{}}) {
  checkAgainstInterpreter(model, {simulatedCuda().in(precision)}, sizes, toleranceFor(precision));
}

/// What the tensor cores multiply in each tiled kernel.
std::vector<std::string> tensorCoresOf(const Model &model, const TestTarget &target) {
  const nlohmann::json plan = planOf(model, target);
  std::vector<std::string> types;
  for (const nlohmann::json &kernel : plan["kernels"])
    if (const nlohmann::json &variant = kernel["variants"].back(); variant.contains("tile"))
      types.push_back(variant["tensor_cores"].is_null() ? "none" : variant["tensor_cores"]);
  return types;
}

Model attention(std::string_view queries, std::string_view keys, int depth, int width) {
  return parseModel(fmt::format(R"(
    g (float[2,3,{0},{2}] q, float[2,3,{2},{1}] k, float[2,3,{1},{3}] v, float[2,1,{0},{1}] mask)
      => (y) <float scale = {{0.25}}> {{
      s1 = MatMul(q, k)  s2 = Mul(s1, scale)  s3 = Add(s2, mask)  p = Softmax(s3)  y = MatMul(p, v)
    }})",
                                queries, keys, depth, width));
}

Tensor repeated(const Extents &extents, double value) {
  return Tensor::ofReals(DType::Float32, extents, std::vector(elementCount(extents), value));
}

} // namespace

TEST_CASE("tensor-core MatMul of awkward sizes") {
  checkIn(eachLowerPrecision(),
          independent({
              "MatMul(float[32,128], const float[128,20])",
              "MatMul(float[13,19], const float[19,37])",
              "MatMul(float[35,17], float[17,33])",
              "MatMul(float[70,200], float[200,72])",
              "MatMul(float[1,300], const float[300,70])",
              "MatMul(float[40,2000], const float[2000,24])",
              "MatMul(const float[24,40], float[3,40,16])",
              "MatMul(float[2,1,9,24], float[3,24,8])",
              "MatMul(float[0,8], const float[8,9])",
              "Gemm<transA=1,alpha=0.5>(float[48,40], const float[48,7], float[40,1])",
              "Gemm<transB=1>(float[50,40], float[24,40], const float[24])",
          }));
}

TEST_CASE("tensor-core MatMul in the largest tiles") {
  const Model model = independent({"MatMul(float[1290,72], const float[72,1160])"});
  CHECK(planOf(model, simulatedCuda().in(Precision::Fp16))["kernels"]
            .back()["variants"][0]["tile"][0] == 128);
  checkIn(Precision::Fp16, model);
}

TEST_CASE("tensor-core MatMul and convolution of dynamic sizes") {
  checkIn(
      eachLowerPrecision(),
      independent({"MatMul(float[m,264], const float[264,40])", "MatMul(float[m,k], float[k,n])",
                   "Conv<pads=[1,1,1,1]>(float[2,3,k,n], const float[10,3,3,3])"}),
      {{{"m", 1}, {"k", 9}, {"n", 70}},
       {{"m", 37}, {"k", 18}, {"n", 33}},
       {{"m", 300}, {"k", 5}, {"n", 8}},
       {{"m", 0}, {"k", 3}, {"n", 2}}});
}

TEST_CASE("tensor-core convolution of awkward sizes") {
  checkIn(eachLowerPrecision(),
          independent({
              ("Conv<strides=[2,2],pads=[3,3,3,3]>(float[2,3,19,17], const float[20,3,7,7], const "
               "float[20])"),
              "Conv<pads=[1,1,1,1]>(float[1,20,7,9], const float[33,20,3,3])",
              "Conv<dilations=[2,3],pads=[2,0,2,4]>(float[1,2,6,7], const float[5,2,3,2])",
              "Conv<strides=[2,3],pads=[0,2,1,0]>(float[1,5,9,8], float[6,5,2,3])",
              "Conv<group=3,pads=[1,1,1,1]>(float[2,54,4,5], const float[15,18,3,3])",
              "Conv<strides=[2,2]>(float[1,32,9,9], const float[24,32,1,1])",
              "Conv<pads=[1,1,1,1]>(const float[1,2,4,5], float[9,2,3,3])",
              "Conv<pads=[4,1],strides=[2]>(float[2,3,17], const float[5,3,3])",
              "Conv<pads=[1,0,1,0,1,1]>(float[1,2,3,4,5], const float[5,2,2,3,2])",
              "ConvTranspose<strides=[2,2]>(float[1,3,4,3], const float[3,5,3,3])",
          }));
}

TEST_CASE("attention is one kernel, for any number of queries and keys") {
  const Precision precision = eachLowerPrecision();
  const Model fixed = attention("70", "136", 32, 48);
  const nlohmann::json plan = planOf(fixed, simulatedCuda().in(precision));
  CHECK(plan["kernels"].back()["name"].get<std::string>().starts_with("attention"));
  checkIn(precision, fixed);
  checkIn(precision, attention("m", "n", 20, 12),
          {{{"m", 1}, {"n", 1}}, {{"m", 5}, {"n", 131}}, {{"m", 67}, {"n", 30}}});
}

TEST_CASE("attention keeps the range of its masks") {
  const Model model = attention("20", "130", 128, 128);
  Tensors inputs = seededInputs(model);
  // One row sees only late keys, one none at all, and one is masked by a finite number.
  constexpr double infinity = std::numeric_limits<double>::infinity();
  for (int64_t key = 0; key < 130; ++key) {
    inputs[3].set(key, Scalar::ofReal(key < 100 ? -infinity : 0));
    inputs[3].set(130 + key, Scalar::ofReal(-infinity));
    inputs[3].set(260 + key, Scalar::ofReal(std::numeric_limits<float>::lowest()));
  }
  const Precision precision = eachLowerPrecision();
  checkOnInputs(model, {simulatedCuda().in(precision)}, {inputs}, toleranceFor(precision));
}

TEST_CASE("tf32 operands are rounded to the nearest, where tensor cores would truncate") {
  const Model model = independent({"MatMul(float[16,8], float[8,8])"});
  const double justBelow = 1 - 0x1p-20;
  const Tensors outputs = Executable(model, simulatedCuda().in(Precision::Tf32))
                              .run({repeated({16, 8}, justBelow), repeated({8, 8}, justBelow)});
  CHECK(elementsOf(outputs[0]) == std::vector(128, 8.0));
}

TEST_CASE("sums are float32, and outputs keep their declared type") {
  const Model model = independent({"MatMul(float[16,4096], float[4096,8])"});
  const Tensors outputs = Executable(model, simulatedCuda().in(Precision::Fp16))
                              .run({repeated({16, 4096}, 33), repeated({4096, 8}, 3)});
  CHECK(outputs[0].dtype() == DType::Float32);
  CHECK(elementsOf(outputs[0]) == std::vector(128, 4096.0 * 99));
}

TEST_CASE("a model stored in a half type uses tensor cores unasked, where the GPUs have them") {
  const Model model = independent({"Conv<pads=[1,1]>(float16[1,8,30], const float16[8,8,3])",
                                   "MatMul(bfloat16[20,40], const bfloat16[40,24])",
                                   "MatMul(float[20,40], const float[40,24])"});
  TestTarget target = simulatedCuda();
  CHECK(tensorCoresOf(model, target) == std::vector<std::string>{"fp16", "bf16", "none"});
  checkAgainstInterpreter(model, {target});
  target.options.nvcc.architectures = {"sm_75", "sm_80"};
  CHECK(tensorCoresOf(model, target) == std::vector<std::string>{"fp16", "none", "none"});
}

TEST_CASE("nodes that match --keep-fp32, and weights beyond float16, stay in float32") {
  const Model model = parseModel(R"(
    g (float[16,8] x, float[8,8] w1, float[8,8] w2, float[8,8] w3) => (a, b, c) <float big = {1e6}> {
      [exact] a = MatMul(x, w1)  b = MatMul(x, w2)  huge = Mul(w3, big)  c = MatMul(x, huge) })");
  TestTarget target = simulatedCuda().in(Precision::Fp16).without("merge-products");
  target.options.keptInFp32 = {"exa*"};
  CHECK(tensorCoresOf(model, target) == std::vector<std::string>{"none", "fp16", "none"});
  const Tensors inputs = seededInputs(model), expected = interpret(model.graph, inputs);
  const Tensors actual = Executable(model, target).run(inputs);
  CHECK(compare(actual[0], expected[0], {.relativeL2 = 1e-6}).matches);
  CHECK(!compare(actual[1], expected[1], {.relativeL2 = 1e-6}).matches);
  CHECK(compare(actual[2], expected[2], {.relativeL2 = 1e-6}).matches);

  target.options.keptInFp32 = {"op:Conv"};
  CHECK(errorOf(ErrorKind::Usage, [&] { planOf(model, target); }).contains("matches no node"));
}

TEST_CASE("what a normalization reads may exceed float16") {
  checkIn(Precision::Fp16, parseModel(R"(
    g (float[20,32] x, float[32,32] w1, float[32] wscale, float[32,16] w2) => (y) <float big = {1e6}> {
      t = MatMul(x, w1)  far = Mul(x, big)  sum = Add(t, far)
      n = LayerNormalization(sum, wscale)  y = MatMul(n, w2) })"));
}

TEST_CASE("tensor-core kernels use whole sectors, and spread over the banks") {
  const Model model = parseModel(R"(
    g (float[1,3,40,40] image, float[24,3,3,3] w1, float[64,24,1,1] w2, float[96,64,3,3] w3,
       float[2,128,64] q, float[2,64,128] k, float[2,128,64] v, float[64,1024] w4, float[1024,64] w5)
      => (y, z) {
      c1 = Conv<pads=[1,1,1,1]>(image, w1)  c2 = Conv(c1, w2)
      y = Conv<pads=[1,1,1,1], strides=[2,2]>(c2, w3)
      s = MatMul(q, k)  p = Softmax(s)  a = MatMul(p, v)  u = MatMul(a, w4)  z = MatMul(u, w5) })");
  const Executable executable(model, simulatedCuda().in(eachLowerPrecision()),
                              {.tracesAccesses = true});
  executable.run(seededInputs(model));
  int products = 0;
  for (const auto &[kernel, report] : executable.gpu().accessReports()) {
    CAPTURE(kernel);
    products += report.mainLoopLoads.touchedBytes > 0;
    CHECK(report.mainLoopLoads.share() >= 0.9);
    CHECK(report.worstBankConflict <= 2);
  }
  CHECK(products == 6);
}

TEST_CASE("a scale on an operand is applied to the sums, unless something else reads its result") {
  const auto model = [](std::string_view outputs) {
    return parseModel(fmt::format(R"(
      g (float[24,32] x, float[32,96] w) => ({}) <float scale = {{0.3}}> {{
        all = MatMul(x, w)  q, k, v = Split<axis=1, num_outputs=3>(all)
        a = Mul(q, scale)  turned = Transpose(k)  b = Mul(scale, turned)
        s = MatMul(a, b)  p = Softmax(s)  y = MatMul(p, v) }})",
                                  outputs));
  };
  const TestTarget target = simulatedCuda().in(Precision::Tf32);
  CHECK(kernelOps(model("y"), target).size() == 2);
  CHECK(kernelOps(model("y, a"), target).size() == 3);
  for (const char *outputs : {"y", "y, a"})
    checkIn(Precision::Tf32, model(outputs));
}

TEST_CASE("a scale stays where moving it would round or overflow the unscaled tensor") {
  const Model model = parseModel(R"(
    g (float[20,32] x, float[32,16] w) => (y, z) <int64 axis = {1}, float scale = {0.0625}> {
      sums = CumSum(x, axis)  z = Sin(sums)  small = Mul(sums, scale)  y = MatMul(small, w) })");
  const Precision precision = GENERATE(Precision::Fp16, Precision::Bf16);
  checkOnInputs(model, {simulatedCuda().in(precision)}, {{repeated({20, 32}, 3001)}},
                toleranceFor(precision));
}

TEST_CASE("merged or quantized weights beyond float16 stay in float32") {
  const Model model = parseModel(fmt::format(R"(
    g (float[16,8] x, float[8,8] w1, float[8,8] w2, float[16,8] y, int8[8,8] w3) => (a, b, c)
      <float scale = {{{}}}> {{
      far1 = Mul(w1, scale)  far2 = Mul(w2, scale)  a = MatMul(x, far1)  b = MatMul(x, far2)
      far3 = DequantizeLinear(w3, scale)  c = MatMul(y, far3) }})",
                                             GENERATE("1e6", "1e-8")));
  const TestTarget target = simulatedCuda().in(Precision::Fp16);
  CHECK(tensorCoresOf(model, target) == std::vector<std::string>{"none", "none"});
  checkAgainstInterpreter(model, {target}, {{}}, {.relativeL2 = 1e-6});
}

TEST_CASE("float8 weights that their scale takes beyond float16 stay in float32") {
  // 122 is the code of 49152.
  const Model model = parseModel(R"(<ir_version: 10, opset_import: ["" : 21]>
    g (float[8,2] x) => (y) <float8e5m2[2,2] codes = {122, 122, 122, 122}, float scale = {4}> {
      real = DequantizeLinear(codes, scale)  y = MatMul(x, real) })");
  checkAgainstInterpreter(model, {simulatedCuda().in(Precision::Fp16)}, {{}}, {.relativeL2 = 1e-6});
}

TEST_CASE("merged products that are stored in float16 use tensor cores") {
  const Model model = parseModel(R"(
    g (float16[16,8] x, float16[8,8] w1, float16[8,8] w2) => (a, b) { a = MatMul(x, w1)  b = MatMul(x, w2) })");
  CHECK(tensorCoresOf(model, simulatedCuda()) == std::vector<std::string>{"fp16"});
  checkAgainstInterpreter(model, {simulatedCuda()});
}
