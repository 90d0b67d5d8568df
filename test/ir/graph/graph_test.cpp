#include "ir/expr/shape.h"
#include "ir/graph/builder.h"
#include "ir/graph/printer.h"
#include "ir/graph/verifier.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace modelc;
using Catch::Matchers::ContainsSubstring;

namespace {

/// y = the row sums of x * 2.
struct SmallGraph {
  SmallGraph() {
    Builder builder({"node", "Test"});
    scaled = builder.map(x.shape(), [&](const Indices &at) { return x(at) * 2; });
    y = builder.reduce(Op::Add, {x.shape()[0]}, {3}, [&](const Indices &at, const Indices &step) {
      return scaled({at[0], step[0]});
    });
    scaled.rename("scaled");
    y.rename("y");
    graph = {.inputs = {x}, .outputs = {y}, .nodes = builder.takeNodes()};
  }

  Expr &scaledElement() { return std::get<Map>(graph.nodes[0].operation).value; }
  void checkRejected(const std::string &problem) const {
    CHECK_THROWS_WITH(verify(graph), ContainsSubstring(problem));
  }

  Value x{"x", DType::Float32, {symbol("n", {1, 8}), 3}};
  Value scaled, y;
  Graph graph;
};

} // namespace

TEST_CASE_METHOD(SmallGraph, "a graph prints one node to a line") {
  CHECK(toString(graph) ==
        "graph(x: float32[n,3])\n"
        "  scaled: float32[n,3] = Map x[i0, i1] * 2\n"
        "  y: float32[n] = Reduce over [3] (acc = 0, then acc + scaled[i0, r0])\n"
        "  return y\n");
}

TEST_CASE_METHOD(SmallGraph, "the verifier rejects a graph") {
  REQUIRE_NOTHROW(verify(graph));
  SECTION("out of order") {
    std::swap(graph.nodes[0], graph.nodes[1]);
    checkRejected("'scaled' is read before it is defined");
  }
  SECTION("with two definitions of a value") {
    graph.nodes.push_back(graph.nodes[0]);
    checkRejected("'scaled' is defined twice");
  }
  SECTION("with an undefined output") {
    graph.nodes.pop_back();
    checkRejected("'y' is an output that no node defines");
  }
  SECTION("that returns its input") {
    graph.outputs.push_back(x);
    checkRejected("'x' is an output twice, or an input too");
  }
  SECTION("with a hidden input") {
    graph.nodes[0].inputs.clear();
    checkRejected("'x' is loaded but is not an input");
  }
  SECTION("with a load of the wrong rank") {
    scaledElement() = x.at(0);
    checkRejected("wrong number of indices");
  }
  SECTION("with a result of the wrong type") {
    scaledElement() = cast(DType::Int32, scaledElement());
    checkRejected("does not have the type of its Map");
  }
  SECTION("with an unbound variable") {
    scaledElement() = variable("stray", DType::Float32);
    checkRejected("stray variable");
  }
  SECTION("with a node that came from nowhere") {
    graph.nodes[1].origins.clear();
    checkRejected("no origin");
  }
}
