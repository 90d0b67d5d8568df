// What fuses and what must not. Fusion is shared by the targets, so most results are checked on the
// CPU alone; the tests of whole networks and random graphs cover CUDA.
#include "fusion/programs.h"
#include "models/model_writer.h"

#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;

namespace {

/// The operators of each kernel, once the model has been seen to compute the right values.
KernelOps checkedKernelOps(const std::string &text, const DimensionValues &dimensions = {}) {
  const Model model = parseModel(text);
  checkAgainstInterpreter(model, {nativeCpu()}, {dimensions});
  return fusedOps(model);
}

} // namespace

TEST_CASE("a pointwise tail becomes the epilogue of its MatMul") {
  const Model model = parseModel(R"(
    g (float[5,8] x, float[8,8] w, float[8] wb) => (y) {
      t = MatMul(x, w)  u = Add(t, wb)  v = Add(u, x)  y = Relu(v) })");
  CHECK(fusedOps(model) == KernelOps{{"MatMul", "Add", "Add", "Relu"}});
  CHECK(kernelOps(model, nativeCpu().withoutFusion()) ==
        KernelOps{{"MatMul"}, {"Add"}, {"Add"}, {"Relu"}});
  checkAgainstInterpreter(model, concat(allTargets(), {nativeCpu().withoutFusion()}));
}

TEST_CASE("an epilogue reaches through a Reshape and a Transpose") {
  CHECK(checkedKernelOps(R"(
    g (float[n,8] x, float[8,12] w, float[4] wb) => (y) <int64[3] heads = {0,3,4}> {
      t = MatMul(x, w)  r = Reshape(t, heads)  s = Transpose<perm=[1,0,2]>(r)  y = Add(s, wb) })",
                         {{"n", 7}}) == KernelOps{{"MatMul", "Reshape", "Transpose", "Add"}});
}

TEST_CASE("a diamond of pointwise nodes is one kernel, which stores only what is needed") {
  const Model model = parseModel(R"(
    g (float[3,19] x, float[19] b) => (y, left) {
      left = Exp(x)  right = Mul(x, b)  both = Add(left, right)  y = Tanh(both) })");
  CHECK(fusedOps(model) == KernelOps{{"Exp", "Mul", "Add", "Tanh"}});
  CHECK(planOf(model)["kernels"][0]["outputs"] == nlohmann::json{"left", "y"});
  checkAgainstInterpreter(model, {nativeCpu()});
}

TEST_CASE("a node does not join a kernel that its other operand depends on") {
  CHECK(checkedKernelOps(R"(
    g (float[6,6] x, float[6,6] w) => (y) { a = Exp(x)  b = MatMul(a, w)  y = Add(a, b) })") ==
        KernelOps{{"Exp"}, {"MatMul", "Add"}});
}

TEST_CASE("a node does not join a kernel of which it reads other points") {
  CHECK(checkedKernelOps(R"(
    g (float[6,6] x) => (y) { a = Exp(x)  b = Transpose(a)  y = Add(a, b) })") ==
        KernelOps{{"Exp"}, {"Transpose", "Add"}});
}

TEST_CASE("costly work is not repeated under a broadcast or a window") {
  CHECK(checkedKernelOps(R"(
    g (float[9] x, float[7,9] z) => (y) { a = Exp(x)  y = Add(a, z) })") ==
        KernelOps{{"Exp"}, {"Add"}});
  CHECK(checkedKernelOps(R"(
    g (float[1,2,9] x) => (y) { a = Exp(x)  y = MaxPool<kernel_shape=[3]>(a) })") ==
        KernelOps{{"Exp"}, {"MaxPool"}});
}

TEST_CASE("views cost no kernel and no memory") {
  const Model model = parseModel(R"(
    g (float[6,10] x) => (y)
    <int64[1] from = {1}, int64[1] to = {9}, int64[4] pads = {1,0,0,2}, int64[1] flat = {-1}> {
      a = Transpose(x)  b = Slice(a, from, to)  c = Pad(b, pads)  d = Reshape(c, flat)  y = Exp(d) })");
  CHECK(fusedOps(model) == KernelOps{{"Transpose", "Slice", "Pad", "Reshape", "Exp"}});
  CHECK(planOf(model)["memory"]["workspace_bytes"] == 0);
  checkAgainstInterpreter(model, {nativeCpu()});
}

TEST_CASE("reductions and maps over the same rows are one kernel") {
  CHECK(checkedKernelOps(R"(
    g (float[3,n] x, float[n] mask) => (y) { a = Add(x, mask)  y = Softmax(a) })",
                         {{"n", 21}}) == KernelOps{{"Add", "Softmax"}});
  CHECK(checkedKernelOps(R"(
    g (float[2,n,24] x, float[24] w) => (y) <int64[1] last = {-1}, float epsilon = {0.00001}> {
      mean = ReduceMean(x, last)  centred = Sub(x, mean)  squares = Mul(centred, centred)
      variance = ReduceMean(squares, last)  safe = Add(variance, epsilon)  deviation = Sqrt(safe)
      normal = Div(centred, deviation)  y = Mul(normal, w) })",
                         {{"n", 3}}) ==
        KernelOps{{"ReduceMean", "Sub", "Mul", "ReduceMean", "Add", "Sqrt", "Div", "Mul"}});
}

TEST_CASE("reductions over different axes are not") {
  CHECK(checkedKernelOps(R"(
    g (float[9,9] x) => (y) { a = Softmax<axis=1>(x)  y = Softmax<axis=0>(a) })") ==
        KernelOps{{"Softmax"}, {"Softmax"}});
}

TEST_CASE("a Concat that is part of another is stored inside it") {
  const Model model = parseModel(R"(
    g (float[n,3,4,5] x, float[6,3,1,1] w0, float[5,9,1,1] w1, float[4,14,3,3] w2) => (y, z) {
      a = Conv(x, w0)  first = Concat<axis=1>(a, x)
      b = Conv(first, w1)  second = Concat<axis=1>(b, first)
      r = Relu(second)  c = Conv<pads=[1,1,1,1]>(r, w2)  third = Concat<axis=1>(second, c, first)
      across = Concat<axis=2>(third, third)
      y = Neg(across)  z = Abs(first) })");
  const std::string program = printedAfter(model, "fuse");
  CHECK(!program.contains("first["));
  CHECK(!program.contains("second["));
  CHECK(program.contains("third["));
  checkAgainstInterpreter(model, allTargets(), {{{"n", 2}}, {{"n", 0}}});
}

TEST_CASE("a Scatter into zeros lays them out like its updates") {
  const Model model = parseModel(R"(
    g (float[n,3,2,3] x, float[10,3,1,1] w, int64[n,1,1,1] rows) => (y) <int64[1] last = {1}> {
      c = Conv(x, w)  shape = Shape(c)  zeros = ConstantOfShape(shape)  at = Expand(rows, shape)
      placed = ScatterElements(zeros, at, c)  y = ReduceSum(placed, last) })");
  CHECK(printedAfter(model, "fuse").contains("layout placed: [0, 2, 3, 1]"));
  checkAgainstInterpreter(model, allTargets(), {{{"n", 5}}, {{"n", 0}}});
}

TEST_CASE("the parts of a Concat are written in place") {
  const Model model = parseModel(R"(
    g (float[5,8] x, float[8,3] w) => (y) { a = MatMul(x, w)  b = Exp(x)  y = Concat<axis=1>(a, b) })");
  CHECK(fusedOps(model) == KernelOps{{"MatMul", "Concat"}, {"Exp", "Concat"}});
  CHECK(planOf(model)["memory"]["workspace_bytes"] == 0);
  checkAgainstInterpreter(model, {nativeCpu()});
}

TEST_CASE("a long chain is cut into a few kernels") {
  ModelWriter writer;
  const std::string x = writer.input("float[19]");
  std::string last = x;
  for (int i = 0; i < 500; ++i)
    last = writer.node("Abs", {writer.node("Sub", {last, x})});
  writer.output(last);
  const size_t kernels = checkedKernelOps(writer.text()).size();
  CHECK(kernels > 1);
  CHECK(kernels <= 10);
}

TEST_CASE("identical layers share a kernel, and others do not") {
  const Model model = parseModel(R"(
    g (float[5,8] x, float[8,8] w1, float[8,8] w2, float[8,8] w3) => (y) {
      a = MatMul(x, w1)  b = LeakyRelu<alpha=0.5>(a)
      c = MatMul(b, w2)  d = LeakyRelu<alpha=0.5>(c)
      e = MatMul(d, w3)  y = LeakyRelu<alpha=0.25>(e) })");
  for (const TestTarget &target : bothDevices()) {
    const nlohmann::json kernels = planOf(model, target)["kernels"];
    REQUIRE(kernels.size() == 3);
    const auto code = [&](size_t layer) { return kernels[layer]["variants"][0]["function"]; };
    CHECK(code(0) == code(1));
    CHECK(code(0) != code(2));
  }
  checkAgainstInterpreter(model, {nativeCpu()});
}
