#include "ir/expr/shape.h"
#include "onnx/checks.h"

namespace modelc {
namespace {

constexpr std::string_view twoInputs = "g (float[n,3,?] a, float[n,-1] b) => (a, b) {}";

std::string outputShape(std::string_view model) {
  return toString(importVerified(model).outputs[0].shape());
}

TEST_CASE("dynamic axes are symbols, shared by name") {
  const Graph graph = importVerified(twoInputs);
  CHECK(typeName(graph.inputs[0]) == "float32[n,3,a_dim2]");
  CHECK(typeName(graph.inputs[1]) == "float32[n,b_dim1]");
  CHECK(graph.symbols().size() == 3);
}

TEST_CASE("options fix or bound a dimension in every input that has it") {
  const Graph graph =
      importVerified(twoInputs, {.dimensions = {{"a_dim2", {2, 8}}},
                                 .shapes = {{"b", {Interval{4, 4}, std::nullopt}}}});
  CHECK(typeName(graph.inputs[0]) == "float32[4,3,a_dim2]");
  CHECK(graph.inputs[0].shape()[2].bounds().min == 2);
  CHECK(graph.inputs[0].shape()[2].bounds().max == 8);
}

TEST_CASE("a dimension that is split becomes one for each axis") {
  const Graph graph =
      importVerified(twoInputs, {.dimensions = {{"b_dim0", {4, 4}}}, .splitDimensions = {"n"}});
  CHECK(typeName(graph.inputs[0]) == "float32[a_dim0,3,a_dim2]");
  CHECK(typeName(graph.inputs[1]) == "float32[4,b_dim1]");
}

TEST_CASE("options that name nothing or contradict the model are usage errors") {
  const auto check = [](const ImportOptions &options, const std::vector<std::string> &phrases) {
    checkFails(ErrorKind::Usage, [&] { importModelText(twoInputs, options); }, phrases);
  };
  check({.dimensions = {{"m", {1, 1}}}}, {"--dim m", "\"n\""});
  check({.splitDimensions = {"m"}}, {"--split-dim m", "no input has"});
  check({.shapes = {{"c", {}}}}, {"--shape c", "no such input"});
  check({.shapes = {{"b", {std::nullopt}}}}, {"rank 2, not 1"});
  check({.shapes = {{"a", {std::nullopt, Interval{4, 9}, std::nullopt}}}}, {"fixes at 3"});
  check({.dimensions = {{"n", {2, 5}}}, .constants = {{"b", counting({1, 1})}}}, {"1 and 2..5"});
  check({.constants = {{"b", ints({1, 1}, {1})}}}, {"float32, not int64"});
}

TEST_CASE("an input of unknown rank needs --shape") {
  constexpr std::string_view model = "g (float[] x) => (y) { y = Neg(x) }";
  checkRefused(model, {"rank is unknown", "--shape x="});
  const Graph graph = importVerified(model, {.shapes = {{"x", {std::nullopt, Interval{2, 2}}}}});
  CHECK(typeName(graph.outputs[0]) == "float32[x_dim0,2]");
}

TEST_CASE("an input that has an initializer is a constant, unless it is kept") {
  constexpr std::string_view model = R"(
    g (float[2] x, float[2] bias = {10, 20}) => (y) <float[2] scale = {2, 3}> {
      scaled = Mul(x, scale)
      y = Add(scaled, bias)
    })";
  checkOutputs(model, {counting({2})}, {floats({2}, {12, 26})});
  checkOutputs(importVerified(model, {.keptInputs = {"bias"}}), {counting({2}), counting({2})},
               {floats({2}, {3, 8})});

  const auto check = [&](const ImportOptions &options, const std::vector<std::string> &phrases) {
    checkFails(ErrorKind::Usage, [&] { importModelText(model, options); }, phrases);
  };
  check({.keptInputs = {"offset"}}, {"--keep-input offset", "no such input", "\"bias\""});
  check({.shapes = {{"bias", {std::nullopt}}}}, {"give --keep-input bias"});
  check({.keptInputs = {"scale"}}, {"an initializer, but not an input"});
  check({.constants = {{"bias", counting({2})}}, .keptInputs = {"bias"}}, {"--const bias"});
}

TEST_CASE("a shape error points to the option behind it") {
  const auto import = [] {
    importModelText("g (float[n] a, float[3] b) => (y) { [sum] y = Add(a, b) }",
                    {.dimensions = {{"n", {2, 2}}}});
  };
  checkFails(
      ErrorKind::Model, import,
      {"node 'sum' (Add): shapes [2] and [3] do not broadcast", "'n' is 2 because of --dim n"});
}

TEST_CASE("shape arithmetic vanishes into symbolic extents") {
  const Graph graph = importVerified(R"(
    g (float[n,m,6] x) => (y) <int64 first = {0}, int64[1] zero = {0}, int64[2] rest = {-1, 2}> {
      shape = Shape(x)
      same = Identity(shape)
      n = Gather(same, first)
      head = Unsqueeze(n, zero)
      target = Concat<axis = 0>(head, rest)
      y = Reshape(x, target)
    })");
  CHECK(graph.nodes.size() == 1);
  CHECK(typeName(graph.outputs[0]) == "float32[n,3*m,2]");
  checkOutputs(graph, {counting({2, 1, 6})}, {counting({2, 3, 2})});
}

TEST_CASE("a symbolic 0 in Reshape copies the input's extent") {
  checkOutputs(R"(
    g (float[2,3] x, float[n] like) => (y) <int64[1] rest = {-1}> {
      n = Shape(like)
      target = Concat<axis = 0>(n, rest)
      y = Reshape(x, target)
    })",
               {counting({2, 3}), counting({0})}, {counting({2, 3})});
}

TEST_CASE("which of two dynamic extents is stretched is decided when the model runs") {
  constexpr std::string_view model = "g (float[n] a, float[m] b) => (y) { [sum] y = Add(a, b) }";
  checkOutputs(model, {counting({2}), counting({2})}, {floats({2}, {2, 4})});
  checkOutputs(model, {counting({1}), counting({2})}, {floats({2}, {2, 3})});
  checkOutputs(model, {counting({2}), counting({1})}, {floats({2}, {2, 3})});
  checkOutputs(model, {counting({1}), counting({0})}, {counting({0})});
  checkRunFails(model, {counting({2}), counting({3})}, {"node 'sum' (Add)", "do not broadcast"});
}

TEST_CASE("broadcasting keeps extents simple where it can") {
  CHECK(outputShape("g (float[n,1,n] a, float[n,m,4] b) => (y) { y = Add(a, b) }") == "[n,m,4]");
  constexpr std::string_view positions = R"(
    g (float[n] x) => (y) <float[3] table = {10, 20, 30}, int64[1] zero = {0}> {
      n = Shape(x)
      head = Slice(table, zero, n)
      y = Add(head, x)
    })";
  CHECK(outputShape(positions) == "[n]");
  checkOutputs(positions, {counting({2})}, {floats({2}, {11, 22})});
  checkRunFails(positions, {counting({4})}, {"do not broadcast"});
}

TEST_CASE("a slice to the end of a dynamic axis has a plain extent") {
  CHECK(outputShape(R"(
    g (float[n,m] x) => (y)
    <int64[1] all = {-1}, int64[1] zero = {0}, int64[1] end = {9223372036854775807}> {
      flat = Reshape(x, all)
      y = Slice(flat, zero, end)
    })") == outputShape("g (float[n,m] x) => (y) <int64[1] all = {-1}> { y = Reshape(x, all) }"));
}

TEST_CASE("what a dynamic extent must satisfy is checked before the run") {
  checkRunFails("g (float[2,k] a, float[3,2] b) => (y) { y = MatMul(a, b) }",
                {counting({2, 4}), counting({3, 2})}, {"(MatMul)", "k does not match 3"});
  checkRunFails("g (float[1,1,n] x) => (y) { y = MaxPool<kernel_shape = [3]>(x) }",
                {counting({1, 1, 2})}, {"(MaxPool)", "does not fit"});
  checkRunFails("g (float[1,n] x) => (y) { y = Squeeze(x) }", {counting({1, 1})}, {"rank"});
}

TEST_CASE("an empty tensor may have dynamic extents too") {
  checkOutputs("g (float[n,0] x) => (y) { y = Relu(x) }", {counting({2, 0})}, {counting({2, 0})});
  checkOutputs(R"(g (float[n,0] x) => (y) { s = Shape(x)  y = ConstantOfShape(s) })",
               {counting({2, 0})}, {counting({2, 0})});
  checkOutputs(R"(g (float[n,1,0] x) => (y) {
                    y = AveragePool<kernel_shape = [3], auto_pad = "SAME_UPPER">(x) })",
               {counting({2, 1, 0})}, {counting({2, 1, 0})});
}

} // namespace
} // namespace modelc
