#include "interpreter/interpreter.h"
#include "ir/graph/printer.h"
#include "ir/graph/verifier.h"
#include "models/targets.h"
#include "passes/passes.h"

using namespace modelc;
using namespace modelc::test;

namespace {

using Names = std::vector<std::string>;

/// The operators that passes leave of these nodes. No bit of y or z may change.
Names after(std::initializer_list<bool (*)(Graph &)> passes, std::string_view nodes) {
  const Model model = parseModel(fmt::format(R"(
    g (float[2,3] x) => (y, z)
    <float one = {{1}}, float zero = {{0}}, float minusZero = {{-0.0}}, float[3] ones = {{1,1,1}},
     float[2,1,1] wideOnes = {{1,1}}, float[3] a = {{1,2,3}}, float[3] same = {{1,2,3}},
     float[3] other = {{1,2,4}}> {{ {} }})",
                                             nodes));
  Graph graph = model.graph;
  for (const auto pass : passes) {
    pass(graph);
    verify(graph);
  }
  INFO(toString(graph));
  const Tensors awkward{
      Tensor::ofReals(DType::Float32, {2, 3}, {-0.0, INFINITY, -INFINITY, NAN, -1.5, 2})};
  CHECK(haveSameBits(interpret(graph, awkward), interpret(model.graph, awkward)));
  CHECK(Names{graph.outputs[0].name(), graph.outputs[1].name()} == Names{"y", "z"});

  Names names;
  for (const Node &node : graph.nodes)
    names.emplace_back(operationName(node));
  return names;
}

} // namespace

TEST_CASE("copies are dropped, but each output stays a value of its own") {
  CHECK(after({dropIdentities}, "i = Identity(x)  d = Dropout(i)  c = Cast<to=1>(d)  e = Exp(c)  y "
                                "= Identity(e)  z = Neg(e)") == Names{"Exp", "Neg"});
  CHECK(after({dropIdentities}, "e = Exp(x)  y = Identity(e)  z = Dropout(e)") ==
        Names{"Exp", "Identity"});
  CHECK(after({dropIdentities}, "i = Identity(x)  y = Dropout(i)  z = Identity(y)") ==
        Names{"Identity", "Identity"});
  CHECK(after({dropIdentities}, "e = Exp(x)  y, z = Dropout(e)").front() == "Exp");
}

TEST_CASE("Transposes cancel only if they restore the order") {
  CHECK(after({cancelTransposes}, "t = Transpose(x)  u = Transpose(t)  y = Exp(u)  z = Neg(u)") ==
        Names{"Exp", "Neg"});
  CHECK(after({cancelTransposes}, "z = Transpose(x)  u = Transpose(z)  y = Exp(u)") ==
        Names{"Transpose", "Exp"});
  CHECK(after({cancelTransposes}, R"(c = Mul(x, wideOnes)
    t = Transpose<perm=[1,2,0]>(c)  z = Transpose<perm=[1,2,0]>(t)  u = Transpose<perm=[1,2,0]>(z)  y = Exp(u))") ==
        Names{"Mul", "Transpose", "Transpose", "Exp"});
  // Both axes have the extent 2, so the shape alone would not tell.
  CHECK(after({cancelTransposes},
              "c = Mul(x, wideOnes)  y = Transpose<perm=[1,0,2]>(c)  z = Exp(x)") ==
        Names{"Mul", "Transpose", "Exp"});
}

TEST_CASE("true identities are applied") {
  for (const char *node : {"Mul(e, one)", "Mul(ones, e)", "Div(e, ones)", "Sub(e, zero)",
                           "Add(minusZero, e)", "Pow(e, one)", "Max(e, e)", "Relu(e)"}) {
    CAPTURE(node);
    CHECK(after({simplifyAlgebra}, fmt::format("e = Relu(x)  s = {}  y = Sin(s)  z = Cos(s)",
                                               node)) == Names{"Relu", "Sin", "Cos"});
  }
  CHECK(after({simplifyAlgebra}, "n = Neg(x)  m = Neg(n)  d = Cast<to=11>(m)  f = Cast<to=1>(d)  y "
                                 "= Sin(f)  z = Cos(f)") == Names{"Sin", "Cos"});
}

TEST_CASE("false identities are not") {
  for (const char *node : {"Add(x, zero)", "Mul(x, zero)", "Sub(x, x)", "Div(x, x)", "Sub(zero, x)",
                           "Div(one, x)", "Mul(x, wideOnes)", "Sub(x, minusZero)"}) {
    CAPTURE(node);
    CHECK(after({simplifyAlgebra}, fmt::format("s = {}  y = Sin(s)  z = Cos(s)", node)).size() ==
          3);
  }
  CHECK(after({simplifyAlgebra}, "h = Cast<to=10>(x)  f = Cast<to=1>(h)  y = Sin(f)  z = Cos(f)")
            .size() == 4);
}

TEST_CASE("nodes merge if they compute the same from equal constants") {
  CHECK(after({removeCommonSubexpressions}, "p = Add(x, a)  q = Add(x, same)  r = Softmax(p)  s = "
                                            "Softmax<axis=1>(q)  y = Sin(r)  z = Cos(s)") ==
        Names{"Add", "Softmax", "Sin", "Cos"});
  CHECK(after({removeCommonSubexpressions}, "y = Exp(x)  z = Exp(x)") == Names{"Exp", "Identity"});
  for (const char *nodes :
       {"y = Add(x, a)  z = Add(x, other)", "y = Softmax<axis=0>(x)  z = Softmax(x)",
        "y = Sub(x, a)  z = Sub(a, x)", "y = LeakyRelu<alpha=0.1>(x)  z = LeakyRelu<alpha=0.2>(x)",
        "y = Bernoulli(x)  z = Bernoulli(x)",
        "y = Concat<axis=0>(x, x)  z = Concat<axis=1>(x, x)"}) {
    CAPTURE(nodes);
    CHECK_FALSE(std::ranges::contains(after({removeCommonSubexpressions}, nodes), "Identity"));
  }
}

TEST_CASE("constants that a pass leaves are folded, but weights are not dequantized") {
  const Model model =
      parseModel(R"(g (float[2] x, float[2] k, int8[99] w) => (y, z) <float s = {2}> {
    e = Neg(k)  y = Add(x, e)  z = DequantizeLinear(w, s) })");
  Graph graph = model.graph;
  replaceInputs(graph.nodes[0],
                {{graph.inputs[1], Value("k", Tensor::ofReals(DType::Float32, {2}, {10, 20}))}});
  CHECK(foldConstants(graph));
  CHECK(graph.nodes.size() == 2);
  CHECK(operationName(graph.nodes[1]) == "DequantizeLinear");
  CHECK(elementsOf(interpret(graph, Tensors(2, Tensor(DType::Float32, {2})))[0]) ==
        std::vector<double>{-10, -20});
  CHECK_FALSE(foldConstants(graph));
}
