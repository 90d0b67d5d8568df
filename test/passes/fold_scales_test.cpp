#include "interpreter/interpreter.h"
#include "ir/graph/verifier.h"
#include "models/model.h"
#include "passes/passes.h"
#include "runner/compare.h"

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>

using namespace modelc;
using namespace modelc::test;

namespace {

using Names = std::vector<std::string>;

/// The operators that the pass leaves of these nodes. It must not change what y and z are.
Names afterFolding(std::string_view nodes) {
  const Model model = parseModel(fmt::format(R"(
    g (float[1,4,5] x, float[2,2,3] w, float[2] wb, float[2] wscale, float[2] wshift,
       float[2] wmean, float[2] given) => (y, z)
    <float[2] variance = {{0.5, 2}}, float[2] zeros = {{0, 0}}> {{ {} }})",
                                             nodes));
  Graph folded = model.graph;
  foldScalesIntoConv(folded);
  verify(folded);

  const Tensors before = interpret(model.graph, seededInputs(model));
  const Tensors after = interpret(folded, seededInputs(model));
  for (size_t i = 0; i < before.size(); ++i)
    CHECK(compare(after[i], before[i], {.relativeL2 = 1e-6}).matches);

  Names names;
  for (const Node &node : folded.nodes)
    names.emplace_back(operationName(node));
  return names;
}

} // namespace

TEST_CASE("folding a BatchNormalization leaves shared weights as they were") {
  CHECK(afterFolding(R"(
    t = Conv<group=2, pads=[1,1]>(x, w, wb)
    y = BatchNormalization<epsilon=0.125>(t, wscale, wshift, wmean, variance)
    z = Conv<group=2>(x, w, wb))") == Names{"Conv", "Conv"});
}

TEST_CASE("a BatchNormalization stays") {
  const Names unchanged{"Conv", "BatchNormalization", "Relu"};
  SECTION("if something else reads the Conv") {
    CHECK(afterFolding(R"(t = Conv<group=2>(x, w)
      y = BatchNormalization(t, wscale, wshift, wmean, variance)  z = Relu(t))") == unchanged);
  }
  SECTION("if the Conv is an output") {
    CHECK(afterFolding(R"(z = Conv<group=2>(x, w)
      t = BatchNormalization(z, wscale, wshift, wmean, variance)  y = Relu(t))") == unchanged);
  }
  SECTION("if a statistic is not constant") {
    CHECK(afterFolding(R"(t = Conv<group=2>(x, w)
      y = BatchNormalization(t, wscale, wshift, given, variance)  z = Relu(y))") == unchanged);
  }
  SECTION("if its scale is infinite") {
    CHECK(afterFolding(R"(t = Conv<group=2>(x, w)
      y = BatchNormalization<epsilon=0.0>(t, wscale, wshift, wmean, zeros)  z = Relu(y))") ==
          unchanged);
  }
}
