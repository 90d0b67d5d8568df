// Each test breaks a sound program in one way, as a faulty pass might.
#include "fusion/programs.h"
#include "fusion/verifier.h"

#include <catch2/matchers/catch_matchers_string.hpp>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;

TEST_CASE("the verifier of fused programs names what a pass broke") {
  FusedProgram program = programAfter(parseModel(R"(
    g (float[5,8] x, float[8,20] w) => (y) { t = MatMul(x, w)  y = Softmax(t) })"),
                                      "fuse");
  REQUIRE(program.nodes.size() == 2);
  REQUIRE_NOTHROW(verify(program));
  Product &product = *std::get<FusedKernel>(program.nodes[0]).as<Product>();
  Loops &softmax = *std::get<FusedKernel>(program.nodes[1]).as<Loops>();

  std::string expected;
  SECTION("order") {
    std::swap(program.nodes[0], program.nodes[1]);
    expected = "'t' is read before it is written";
  }
  SECTION("a lost kernel") {
    program.nodes.pop_back();
    expected = "'y' is an output that nothing writes";
  }
  SECTION("a lost reduction") {
    softmax.reductions.erase(softmax.reductions.begin());
    expected = "is not bound";
  }
  SECTION("an epilogue that sees the K axis") {
    product.epilogue[0].offset = product.reduced[0];
    expected = "is not bound";
  }
  SECTION("operand types") {
    product.rhs = cast(DType::Float16, product.rhs);
    expected = "multiplies different types";
  }
  SECTION("a store's type") {
    product.epilogue[0].value = cast(DType::Int32, product.sum());
    expected = "'t' is stored with the wrong types";
  }
  SECTION("a store to an input") {
    product.epilogue[0].buffer = program.inputs[0];
    expected = "'x' may not be written";
  }
  CHECK_THAT(errorOf(ErrorKind::Internal, [&] { verify(program); }), ContainsSubstring(expected));
}
