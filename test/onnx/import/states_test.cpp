// What --state and --last-token make of a graph, and what they refuse.
#include "ir/expr/shape.h"
#include "onnx/checks.h"

namespace modelc {
namespace {

constexpr std::string_view caches = R"(
  g (float[b,n,4] x, float[b,p,size] past_a, float[?,4] past_b, float[b,3] past_c)
      => (y, next_a, next_b, float[b,n,4] other) <int64[1] one = {1}> {
    next_a = Concat<axis = 1>(past_a, x)
    sum = ReduceSum<keepdims = 0>(x, one)
    next_b = Identity(sum)
    y = Neg(past_c)
    other = Neg(x) })";

void checkRefusal(const ImportOptions &options, const std::vector<std::string> &phrases) {
  checkFails(ErrorKind::Usage, [&] { importModelText(caches, options); }, phrases);
}

TEST_CASE("a state's growing axis and its other extents are inferred") {
  const Graph graph = importVerified(caches, {.states = {{"past_*", "next_*"}}});
  REQUIRE(graph.states.size() == 2); // past_c has no output, and remains a port.
  CHECK(toString(graph.inputs[1].shape()) == "[b,p,4]");
  CHECK(toString(graph.states[0].initialShape) == "[b,0,4]");
  CHECK(graph.states[0].growingAxis == 1);
  CHECK(toString(graph.states[1].initialShape) == "[b,4]");
  CHECK(!graph.states[1].growingAxis);
}

TEST_CASE("a state's batch that has a name of its own does not grow") {
  const Graph graph =
      importVerified("g (float[b,4] x, float[c,4] past) => (next) { next = Add(x, past) }",
                     {.states = {{"past", "next"}}});
  CHECK(toString(graph.states[0].initialShape) == "[b,4]");
  CHECK(!graph.states[0].growingAxis);
}

TEST_CASE("a --state that does not match says why") {
  checkRefusal({.states = {{"cache", "next_a"}}}, {"no such input", "past_a"});
  checkRefusal({.states = {{"past_*", "present_*"}}}, {"no output 'present_a'", "next_a"});
  checkRefusal({.states = {{"past_*", "next_a"}}}, {"one * on each side"});
  checkRefusal({.states = {{"past_a", "next_b"}}}, {"float32[b,p,4]", "float32[b,4]"});
  checkRefusal({.states = {{"past_c", "next_b"}}}, {"float32[b,3]", "float32[b,4]"});
  checkRefusal({.states = {{"past_a", "next_a"}, {"past_a", "other"}}}, {"'past_a' twice"});
  checkRefusal({.states = {{"past_a", "next_a"}, {"x", "next_a"}}}, {"'next_a' twice"});
  checkRefusal({.dimensions = {{"p", {1, 8}}}, .states = {{"past_a", "next_a"}}}, {"start at 0"});
  checkRefusal({.dimensions = {{"p", {8, 8}}}, .states = {{"past_a", "next_a"}}},
               {"a dynamic dimension that only states have"});
}

TEST_CASE("an output cut by --last-token keeps the last position, and needs one") {
  const Graph graph =
      importVerified("g (float[2,n] x) => (y) { y = Neg(x) }", {.lastTokens = {"y"}});
  checkOutputs(graph, {counting({2, 3})}, {floats({2, 1}, {-3, -6})});
  checkFails(ErrorKind::Usage, [&] { checkOutputs(graph, {counting({2, 0})}, {}); }, {"no token"});
  checkRefusal({.lastTokens = {"logits"}}, {"no such output", "other"});
  checkRefusal({.states = {{"past_a", "next_a"}}, .lastTokens = {"next_a"}}, {"--state keeps"});
}

} // namespace
} // namespace modelc
