#include "onnx/checks.h"

namespace modelc {
namespace {

using Names = std::vector<std::string>;

/// "name:operator" for each node.
Names nodesOf(const Graph &graph) {
  Names names;
  for (const Node &node : graph.nodes)
    names.push_back(fmt::format("{}:{}", node.origins.at(0).name, operationName(node)));
  return names;
}

TEST_CASE("each node becomes a composite, unless it is constant or unused") {
  const Graph graph = importVerified(R"(
    g (float[2] x) => (y) <float[2] w = {1, 4}> {
      root = Sqrt(w)
      [scale] t = Mul(x, root)
      unused = Exp(x)
      y = LeakyRelu<alpha = 0.5>(t)
    })");
  REQUIRE(nodesOf(graph) == Names{"scale:Mul", "LeakyRelu_3:LeakyRelu"});
  CHECK(graph.nodes[0].inputs[1].name() == "root");
  CHECK(graph.nodes[0].outputs[0].name() == "t");
  CHECK(std::get<double>(graph.nodes[1].as<Composite>()->attributes.at("alpha")) == 0.5);
  checkOutputs(graph, {floats({2}, {3, -3})}, {floats({2}, {3, -3})});
}

TEST_CASE("a large weight is folded, but never dequantized") {
  const auto model = [](std::string_view node) {
    return importVerified(fmt::format("g (int8[100] w) => (y) <float s = {{2}}> {{ {} }}", node),
                          {.constants = {{"w", filled({100}, 3, DType::Int8)}}});
  };
  CHECK(nodesOf(model("y = Neg(w)")) == Names{"Output_0:Identity"});
  CHECK(nodesOf(model("[d] y = DequantizeLinear(w, s)")) == Names{"d:DequantizeLinear"});
}

TEST_CASE("an output that is an input, a constant or a repeat is a value of its own") {
  const Graph graph = importVerified(R"(
    g (float[2] x, float[1] ignored) => (x, w, y, y, same) <float[1] w = {5}> {
      y = Neg(x)
      same = Identity(x)
    })");
  CHECK(graph.inputs.size() == 2);
  CHECK(graph.outputs[0].name() == "x");
  CHECK(graph.outputs[3].name() == "y");
  const Tensor x = counting({2}), y = floats({2}, {-1, -2});
  checkOutputs(graph, {x, counting({1})}, {x, floats({1}, {5}), y, y, x});
}

TEST_CASE("nodes may come in any order, but not in a cycle") {
  checkOutputs("g (float x) => (y) { y = Sub(b, a)  b = Mul(a, a)  a = Add(x, x) }",
               {floats({}, {2})}, {floats({}, {12})});
  checkRefused("g (float x) => (c) { [A] a = Add(x, c)  [B] b = Relu(a)  [C] c = Tanh(b) }",
               {"cycle 'A' -> 'B' -> 'C' -> 'A'"});
}

TEST_CASE("a long chain in reverse order does not exhaust the stack") {
  std::string nodes;
  for (int i = 50'000; i > 0; --i)
    nodes += fmt::format("v{} = Identity(v{}) ", i, i - 1);
  checkOutputs("g () => (v50000) <float v0 = {3}> {" + nodes + "}", {}, {floats({}, {3})});
}

TEST_CASE("every value has exactly one definition") {
  checkRefused("g (float x) => (y) { y = Add(x, z) }", {"(Add)", "'z' is read"});
  checkRefused("g (float x) => (z) { y = Neg(x) }", {"'z' is read"});
  checkRefused("g (float x) => (y) { y = Neg(x)  y = Abs(x) }", {"'y' is defined twice"});
}

TEST_CASE("an initializer may be listed twice, if both times alike") {
  checkOutputs("g (float c, float c) => (y) <float c = {2}, float c = {2}> { y = Neg(c) }", {},
               {floats({}, {-2})});
  for (const std::string twin : {"float c = {3}", "float[1] c = {2}", "int32 c = {1073741824}"})
    checkRefused("g () => (y) <float c = {2}, " + twin + "> { y = Neg(c) }",
                 {"initializer 'c' is defined twice, with different contents"});
}

TEST_CASE("each domain has its own operators and its own version") {
  const auto model = [](const std::string &imports, const std::string &node) {
    return "<ir_version: 10, opset_import: [" + imports + "]> g (float x) => (y) {" + node + "}";
  };
  const std::string gelu = "y = com.microsoft.Gelu(x)";
  for (const std::string imports : {R"("" : 11, "com.microsoft" : 1)", R"("" : 11)"})
    checkOutputs(model(imports, gelu), {floats({}, {1})}, {floats({}, {0.8413447})});
  checkRefused(model(R"("" : 11, "com.microsoft" : 1)", "y = Gelu(x)"), {"newer than opset 11"});
  checkRefused(model(R"("" : 20, "com.microsoft" : 2)", gelu), {"version 2 of com.microsoft"});
  checkRefused(model(R"("" : 20)", R"(y = com.microsoft.Gelu<approximate = "tanh">(x))"),
               {"(com.microsoft.Gelu)", "no attribute 'approximate'"});
  checkRefused(model(R"("" : 20)", "y = com.microsoft.Relu(x)"), {"does not implement"});
  checkRefused(model(R"("" : 20)", "y = com.microsoft.nchwc.Conv(x)"), {"ORT_ENABLE_EXTENDED"});
  checkRefused(model(R"("" : 20)", "y = com.acme.Relu(x)"), {"in the domain com.acme"});
}

TEST_CASE("a plug-in's or the model's own definition of a contrib operator comes first") {
  const std::string model = atOpset(20, "g (float x) => (y) { y = com.microsoft.Gelu(x) }");
  const CustomOperator refusing = [](const Node &node) -> Node {
    throw modelError("the plug-in saw opset {}", node.as<Composite>()->opset);
  };
  checkFails(ErrorKind::Model,
             [&] { importVerified(model, {.operators = {{"com.microsoft.Gelu", refusing}}}); },
             {"the plug-in saw opset 20"});
  checkOutputs(model + R"(<domain: "com.microsoft"> Gelu (a) => (b) { b = Neg(a) })",
               {floats({}, {1})}, {floats({}, {-1})});
}

TEST_CASE("a pass can append a contrib operator") {
  Graph graph = importVerified("g (float x) => (y) { y = Neg(x) }");
  const Node gelu{Composite{"com.microsoft.Gelu"}, graph.inputs, Values(1), {{"added"}}};
  graph.outputs = appendNode(graph, gelu, {});
  checkOutputs(graph, {floats({}, {1})}, {floats({}, {0.8413447})});
}

TEST_CASE("declared shapes of results are ignored") {
  checkOutputs(
      "g (float[3] x) => (float[1] y) <float[1] t, float[9] gone> { t = Neg(x)  y = Neg(t) }",
      {counting({3})}, {counting({3})});
}

TEST_CASE("one error lists everything that is unsupported") {
  checkRefused(R"(
    g (float[4] x, complex64[1] s) => (y) {
      [first] a = Frobnicate(x)
      b = com.example.Shuffle(a)
      c = ImageDecoder(b)
      d = Frobnicate(c)
      y = Swish(d)
    })",
               {"operator Frobnicate, used by node 'first' and 1 more", "com.example.Shuffle",
                "image decoding", "element type complex64", "newer than opset 20"});
  checkRefused(atOpset(99, "g (float x) => (y) { y = Neg(x) }"), {"opset 99"});
}

TEST_CASE("a node must agree with its schema") {
  const auto model = [](const std::string &node) {
    return "g (float[2] x, int64[2] n) => (y) { " + node + " }";
  };
  checkRefused(model("y = Add(x)"), {"node 'Add_0' (Add)", "at least 2"});
  checkRefused(model("y = Add(x, n)"), {"same type", "'n' is int64[2]"});
  checkRefused(model("y = Sqrt(n)"), {"cannot be int64"});
  checkRefused(model("y = Where(, x, x)"), {"condition is missing"});
  checkRefused(model("y = Cast(x)"), {"'to' is missing"});
  checkRefused(model("y = Elu<alpha = [1]>(x)"), {"'alpha' must be of type FLOAT"});
  checkRefused(model("y = ReduceSum<axes = [0]>(x)"), {"no attribute 'axes' at opset 20"});
  checkRefused(model(R"(y = Gelu<approximate = "fast">(x))"), {"one of none, tanh"});
}

TEST_CASE("a model's functions are inlined, with forwarded and default attributes") {
  const Graph graph = importVerified(atOpset(20, R"(
    g (float[2] x) => (y, z, t) {
      [one] y, t = local.Twice<slope = 0.5>(x)
      [two] z = local.Relu(x)
    }
    <domain: "local", opset_import: ["" : 20, "local" : 1]>
    Twice <slope> (a) => (b, a) { [p] t = local.Relu<k: float = @slope>(a)  [q] b = local.Relu(t) }
    <domain: "local", opset_import: ["" : 20]>
    Relu <k: float = 0.25> (a) => (t) { [r] t = LeakyRelu<alpha: float = @k>(a) })"));
  CHECK(nodesOf(graph) ==
        Names{"one/p/r:LeakyRelu", "one/q/r:LeakyRelu", "two/r:LeakyRelu", "Output_2:Identity"});
  CHECK(graph.inputs[0].name() == "x");
  const Tensor x = floats({2}, {-8, 8});
  checkOutputs(graph, {x}, {floats({2}, {-1, 8}), floats({2}, {-2, 8}), x});
}

TEST_CASE("a function that calls itself is refused") {
  checkRefused(atOpset(20, R"(
    g (float x) => (y) { y = local.F(x) }
    <domain: "local", opset_import: ["local" : 1]> F (a) => (b) { b = local.F(a) })"),
               {"calls itself"});
}

TEST_CASE("an operator without an importer is one composite, made from ONNX's definition") {
  const Graph graph = importVerified(R"(
    g (float[2,2] scores, int64[2] labels) => (loss) {
      [nll] loss = NegativeLogLikelihoodLoss(scores, labels)
    })");
  CHECK(nodesOf(graph) == Names{"nll:NegativeLogLikelihoodLoss"});
  checkOutputs(graph, {floats({2, 2}, {-1, -2, -4, -8}), ints({2}, {1, 0})}, {floats({}, {3})});
}

TEST_CASE("one error names every input that has to be a constant") {
  const std::string model = R"(
    g (float[2,3] x, int64[1] first, int64[1] axes) => (y) {
      place = Abs(first)
      [view] t = Unsqueeze(x, place)
      y = ReduceSum<keepdims = 0>(t, axes)
    })";
  checkRefused(model,
               {"node 'view' (Unsqueeze)", "constants: --const first=FILE --const axes=FILE"});
  const ImportOptions options{.constants = {{"first", ints({1}, {0})}, {"axes", ints({1}, {2})}}};
  checkOutputs(importVerified(model, options), {counting({2, 3})}, {floats({1, 2}, {6, 15})});
}

TEST_CASE("an input with an initializer is a constant, which --const can replace") {
  const std::string model = "g (float w, float x) => (y) <float w = {2}> { y = Mul(x, w) }";
  checkOutputs(model, {floats({}, {5})}, {floats({}, {10})});
  checkOutputs(importVerified(model, {.constants = {{"w", floats({}, {3})}}}), {floats({}, {5})},
               {floats({}, {15})});
}

TEST_CASE("a run that fails inside ONNX's definition of an operator names the model's node") {
  checkRunFails(R"(g (float[n,3] x, int64[m] labels) => (y) {
                     [loss] y = NegativeLogLikelihoodLoss(x, labels) })",
                {counting({2, 3}), ints({2}, {0, 7})}, {"node 'loss' (", "out of range"});
}

} // namespace
} // namespace modelc
