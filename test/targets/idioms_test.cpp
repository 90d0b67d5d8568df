// Chains of operators that mean more together than each alone.
#include "interpreter/interpreter.h"
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>

using namespace modelc;
using namespace modelc::test;

namespace {

/// Both rows have mean 0, and root mean squares of 1000 and 1/8192.
Tensors rowsBeyondSquares() {
  constexpr double small = 0x1p-13;
  return {Tensor::ofReals(DType::Float16, {2, 4},
                          {1000, -1000, 1000, -1000, small, -small, small, -small})};
}

Model float16Model(std::string_view nodes, std::string_view outputs = "y") {
  return parseModel(fmt::format(R"(<ir_version: 9, opset_import: ["" : 17]>
    g (float16[n,4] x) => ({}) <float[3] given = {{2, 0, -0.5}}, int64 once = {{1}}> {{
      halves = Cast<to=10>(given)  two, epsilon, root = Split(halves)  {} }})",
                                outputs, nodes));
}

} // namespace

TEST_CASE("the squares of a float16 norm neither overflow nor underflow") {
  const Model model = float16Model(GENERATE(
      R"(mean = ReduceMean<axes=[-1]>(x)  c = Sub(x, mean)  s = Pow(c, two)
         v = ReduceMean<axes=[-1]>(s)  p = Add(v, epsilon)  d = Sqrt(p)  y = Div(c, d))",
      R"(same = Cast<to=10>(x)  s = Mul(same, same)  v = ReduceMean<axes=[-1]>(s)
         w = Cast<to=10>(v)  p = Max(w, epsilon)  r = Pow(p, root)  y = Mul(x, r))",
      R"(y = Loop(once, "", x) <body = b (i, go, t) => (go, next) {
           s = ReduceSumSquare<axes=[-1]>(t)  d = Sqrt(s)  h = Div(d, two)  next = Div(t, h) }>)"));
  CHECK(elementsOf(interpret(model.graph, rowsBeyondSquares())[0]) ==
        std::vector<double>{1, -1, 1, -1, 1, -1, 1, -1});
  checkOnInputs(model, bothDevices(), {rowsBeyondSquares()});
}

TEST_CASE("a float16 square is still rounded where no root undoes it") {
  const Model model = float16Model(
      "s = Mul(x, x)  v = ReduceMean<axes=[-1]>(s)  y = Sqrt(v)  z = Div(v, two)", "y, z");
  const Tensors outputs = interpret(model.graph, rowsBeyondSquares());
  CHECK(elementsOf(outputs[0]) == std::vector<double>{1000, 0x1p-13});
  CHECK(elementsOf(outputs[1]) == std::vector<double>{INFINITY, 0});
  CHECK(kernelOps(model).size() == 1);
  checkOnInputs(model, {nativeCpu()}, {rowsBeyondSquares()});
}

TEST_CASE("MaxUnpool undoes a MaxPool of an odd image on every target") {
  const Model model = parseModel(R"(g (float[1,2,5,n] x) => (y) {
    p, at = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)  s = Shape(x)
    y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(p, at, s) })");
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 7}}, {{"n", 4}}, {{"n", 1}}});
}
