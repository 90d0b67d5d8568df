// What each kernel pass does to the printed program, and what it says when it declines.
#include "fusion/programs.h"
#include "models/model_writer.h"

#include <catch2/matchers/catch_matchers_string.hpp>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;
using Texts = std::vector<std::string>;

namespace {

TestTarget cudaInFp16() { return simulatedCuda().in(Precision::Fp16); }

/// Checks that the text is in the program after a pass, and only if that pass runs.
void checkThatPassAdds(const Model &model, const std::string &pass, const TestTarget &target,
                       const std::string &text) {
  CHECK_THAT(printedAfter(model, pass, target), ContainsSubstring(text));
  CHECK_THAT(printedAfter(model, pass, target.without(pass)),
             ContainsSubstring(" = ") && !ContainsSubstring(text));
  checkAgainstInterpreter(model, {target.without(pass)}, {{}}, {.relativeL2 = 2e-3});
}

Model attention(std::string_view outputs, int headSize = 16) {
  return parseModel(fmt::format(R"(
    g (float[2,32,{0}] q, float[2,{0},48] k, float[2,48,{0}] v) => ({1}) {{
      s = MatMul(q, k)  p = Softmax(s)  [last] y = MatMul(p, v) }})",
                                headSize, outputs));
}

Model convolution(int channels, int side, int groups = 1) {
  return parseModel(fmt::format(R"(
    g (float[1,{0},{1},{1}] x, float[{0},{2},3,3] w) => (y) {{
      [conv] y = Conv<pads=[1,1,1,1], group={3}>(x, w) }})",
                                channels, side, channels / groups, groups));
}

Model siblings(int columns) {
  return parseModel(fmt::format(R"(
    g (float[32,16] x, float[16,16] w1, float[16,{}] w2) => (a, b) {{
      a = MatMul(x, w1)  [second] b = MatMul(x, w2) }})",
                                columns));
}

} // namespace

TEST_CASE("choose-layouts puts a convolution's channels last") {
  const Model model = parseModel(R"(
    g (float[1,4,6,6] x, float[8,4,1,1] w) => (y) { t = Conv(x, w)  y = MaxPool<kernel_shape=[2,2]>(t) })");
  checkThatPassAdds(model, "choose-layouts", nativeCpu(), ": [0, 2, 3, 1]");
}

TEST_CASE("round-shared-products keeps a product that is used twice out of FMAs") {
  const Model model = parseModel(R"(
    g (float[9] a, float[9] b, float[9] c) => (t, y) { t = Mul(a, b)  y = Add(t, c) })");
  checkThatPassAdds(model, "round-shared-products", nativeCpu(), "fence(a[i0] * b[i0])");
}

TEST_CASE("choose-precision marks the products for tensor cores") {
  checkThatPassAdds(siblings(16), "choose-precision", cudaInFp16(), " in fp16\n");
  const Model huge = parseModel(R"(
    g (float[8,2] x) => (y) <float[2,2] big = {1e6, 1, 2, 3}> { [product] y = MatMul(x, big) })");
  CHECK(remarksOf(huge, "choose-precision", cudaInFp16()) ==
        Texts{"product: stays in fp32: its weights are too large or too small for float16"});
}

TEST_CASE("join-siblings makes one kernel of large products, unless one needs another's whole") {
  const auto siblingsWith = [](std::string_view last) {
    return parseModel(fmt::format(R"(
      g (float[n,256] x, float[256,260] w1, float[256,300] w2, float[256,260] w3) => (b, y) {{
        a = MatMul(x, w1)  gate = Sigmoid(a)  b = MatMul(x, w2)  c = MatMul(x, w3)  {} }})",
                                  last));
  };
  const Model gated = siblingsWith("y = Mul(gate, c)");
  CHECK(kernelOps(gated, nativeCpu()).size() == 1);
  CHECK(kernelOps(gated, nativeCpu().without("join-siblings")).size() == 3);
  const Model mirrored = siblingsWith(R"(
    back = Constant<value_ints = [-1]>()  end = Constant<value_ints = [-999]>()
    turned = Slice(gate, back, end, back, back)  y = Mul(turned, c))");
  CHECK(kernelOps(mirrored, nativeCpu()).size() == 2);
  for (const Model *model : {&gated, &mirrored})
    checkAgainstInterpreter(*model, {nativeCpu()}, {{{"n", 1}}, {{"n", 530}}});
}

TEST_CASE("wide siblings of one row take turns in runs of panels, of which the last is short") {
  const Model model = parseModel(R"(
    g (float[n,24] x, float[24,3190] w1, float[24,2800] w2, float[24,3190] w3) => (b, y) {
      a = MatMul(x, w1)  gate = Sigmoid(a)  b = MatMul(x, w2)  c = MatMul(x, w3)  y = Mul(gate, c) })");
  CHECK(kernelOps(model, nativeCpu()).size() == 1);
  checkAgainstInterpreter(model, {nativeCpu()}, {{{"n", 1}}, {{"n", 3}}});
}

TEST_CASE("last-token spares the other positions, back to where they are needed") {
  const Model model = parseModel(R"(
    g (float[b,n,8] x, float[8,8] w1, float[8,40] w2) => (y) {
      first = MatMul(x, w1)
      keys = Transpose<perm = [0,2,1]>(first)
      scores = MatMul(x, keys)
      mixed = MatMul(scores, x)
      sum = Add(mixed, x)
      normal = Softmax(sum)
      y = MatMul(normal, w2) })",
                                 {.lastTokens = {"y"}});
  const std::string program = printedAfter(model, "last-token");
  CHECK_THAT(program, ContainsSubstring("first: float32[b,n,8]") &&
                          ContainsSubstring("scores: float32[b,1,n]") &&
                          !ContainsSubstring("float32[b,n,40]"));
  checkAgainstInterpreter(model, {nativeCpu(), nativeCpu().without("last-token"), simulatedCuda()},
                          {{{"b", 2}, {"n", 5}}, {{"b", 1}, {"n", 1}}});
}

TEST_CASE("merge-products makes one kernel of two, or says why not") {
  checkThatPassAdds(siblings(24), "merge-products", simulatedCuda(),
                    "kernel a, b = MatMul+MatMul(");
  CHECK(remarksOf(siblings(24), "merge-products", simulatedCuda()).empty());
  CHECK(remarksOf(siblings(20), "merge-products", simulatedCuda()) ==
        Texts{"second: is not merged with another product of the same input: its columns are not a "
              "multiple of 8"});
}

TEST_CASE("attention makes one kernel of three, or says why not") {
  const std::string start = "last: ends an attention that is not one kernel: ";
  for (const TestTarget &target : {nativeCpu(), simulatedCuda(), cudaInFp16()}) {
    checkThatPassAdds(attention("y"), "attention", target, "kernel y = MatMul+Softmax+MatMul(");
    CHECK(remarksOf(attention("y"), "attention", target).empty());
    CHECK(remarksOf(attention("y, s"), "attention", target) ==
          Texts{start + "its scores are also needed elsewhere"});
    CHECK(remarksOf(attention("y, p"), "attention", target) ==
          Texts{start + "the result of its softmax is also needed elsewhere"});
  }
  CHECK(remarksOf(attention("y", 264), "attention", cudaInFp16()) ==
        Texts{start + "its heads are dynamic, or wider than 256"});
}

TEST_CASE("products that no pass could take still get a remark") {
  const Model quantized = parseModel(R"(
    g (float[32,16] x, int8[16,16] w1, int8[16,16] w2) => (a, b) <float s = {0.5}> {
      r1 = DequantizeLinear(w1, s)  r2 = DequantizeLinear(w2, s)
      a = MatMul(x, r1)  [second] b = MatMul(x, r2) })");
  CHECK(remarksOf(quantized, "merge-products", simulatedCuda()) ==
        Texts{"second: is not merged with another product of the same input: its weights are "
              "quantized"});
  const Model constantKeys = parseModel(R"(
    g (float[32,16] q, float[16,48] w, float[48,16] v) => (y) {
      s = MatMul(q, w)  p = Softmax(s)  [last] y = MatMul(p, v) })");
  CHECK(remarksOf(constantKeys, "attention", nativeCpu()) ==
        Texts{"last: ends an attention that is not one kernel: its keys or values are constants"});
}

TEST_CASE("narrow-storage keeps in 16 bits what only a product reads") {
  const Model model = parseModel(R"(
    g (float[32,16] x, float[16,16] w) => (y) { t = Tanh(x)  y = MatMul(t, w) })");
  checkThatPassAdds(model, "narrow-storage", cudaInFp16(), "lhs (float16)");
}

TEST_CASE("fold-parameters takes a BatchNormalization's roots when compiling") {
  const auto normalize = [](std::string_view variance) {
    return parseModel(fmt::format(R"(
      g (float[2,5,3] x, float[5] ws, float[5] wb, float[5] wm, float[5] {0}) => (y) {{
        variance = Abs({0})  y = BatchNormalization(x, ws, wb, wm, variance) }})",
                                  variance));
  };
  checkThatPassAdds(normalize("wv"), "fold-parameters", nativeCpu(), "y.factor[i1]");
  CHECK_THAT(printedAfter(normalize("wv"), "fuse"), !ContainsSubstring("sqrt"));
  CHECK_THAT(printedAfter(normalize("given"), "fuse"), ContainsSubstring("sqrt"));
  checkAgainstInterpreter(normalize("wv"), bothDevices());
}

TEST_CASE("reorder-depth spares a flattened image its copy") {
  const Model model = parseModel(R"(
    g (float[n,3,3,5] x, float[7,3,1,1] w, float[9,105] wf) => (y) {
      c = Conv(x, w)  flat = Flatten(c)  y = Gemm<transB=1>(flat, wf) })");
  CHECK_THAT(printedAfter(model, "reorder-depth"), ContainsSubstring("(pixel < 15, channel < 7)"));
  CHECK_THAT(printedAfter(model, "plan"), !ContainsSubstring("y.lhs"));
  CHECK_THAT(printedAfter(model, "plan", nativeCpu().without("reorder-depth")),
             ContainsSubstring("y.lhs"));
  checkAgainstInterpreter(model, cpuTargets(), {{{"n", 7}}, {{"n", 1}}, {{"n", 0}}});
}

TEST_CASE("an upsampled output becomes row-major before its last pass") {
  const Model model = parseModel(R"(
    g (float[1,3,4,5] x, float[9,3,1,1] w) => (y) <float[4] scales = {1, 1, 3, 4}> {
      c = Conv(x, w)  y = Resize<mode="linear">(c, , scales) })");
  const std::string program = printedAfter(model, "fuse");
  CHECK(program.find("layout c:") == program.find("layout "));
  CHECK(program.find("layout c:") == program.rfind("layout "));
  CHECK_THAT(program, ContainsSubstring("layout c:"));
  checkAgainstInterpreter(model, bothDevices());
}

TEST_CASE("winograd makes three kernels of a convolution, or says why not") {
  const TestTarget target = cpuTargets()[1];
  checkThatPassAdds(convolution(32, 16), "winograd", target, " as winograd_out\n");
  CHECK(remarksOf(convolution(32, 16), "winograd", target).empty());
  const std::string start = "conv: is computed directly: ";
  CHECK(remarksOf(convolution(8, 16), "winograd", target) ==
        Texts{start + "it has fewer than 16 channels"});
  CHECK(remarksOf(convolution(64, 16, 8), "winograd", target) ==
        Texts{start + "it has fewer than 16 channels in a group"});
  CHECK(remarksOf(convolution(32, 2), "winograd", target) ==
        Texts{start + "it would gain too little at this size"});
}
