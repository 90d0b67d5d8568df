// Strings as inputs, constants and outputs of the standard operators.
#include "ir/tensor/string_tensor.h"
#include "onnx/checks.h"

namespace modelc {
namespace {

TEST_CASE("a port of strings is bytes along a dynamic axis of its own") {
  const Graph graph = importVerified(
      "g (string[n,1] city, float[n] x) => (a, b) { a = Identity(city) b = Neg(x) }");
  CHECK(typeName(graph.inputs[0]) == "uint8[n,1,city_bytes]");
  CHECK(graph.meanings.strings == std::set<std::string>{"a", "city"});
}

TEST_CASE("strings are equal whatever their padding") {
  const Tensor wide = packStrings({3, 1}, std::vector<std::string>{"ab", "", "abc"}, 9);
  checkOutputs("g (string[n,1] a, string[m] b) => (y) { y = Equal(a, b) }",
               {wide, strings({3}, {"a", "ab", ""})}, {bools({3, 3}, {0, 1, 0, 0, 0, 1, 0, 0, 0})});
  const Tensor ofNoWidth = Tensor(DType::UInt8, {2, 0}).asStrings();
  checkOutputs("g (string[n] a) => (y) { y = Equal(a, a) }", {ofNoWidth}, {bools({2}, {1, 1})});
}

TEST_CASE("operators that move elements move strings of different widths") {
  checkOutputs(R"(g (string[n,1] a, string[n,1] b, int64[k] i) => (joined, picked, filled, shape) {
      joined = Concat<axis = 1>(a, b)
      flat = Constant<value_ints = [-1]>()
      list = Reshape(joined, flat)
      picked = Gather(list, i)
      blank = Constant<value_string = "">()
      unknown = Constant<value = string[1] {"not given"}>()
      isBlank = Equal(a, blank)
      filled = Where(isBlank, unknown, a)
      shape = Shape(joined) })",
               {strings({2, 1}, {"x", ""}), strings({2, 1}, {"Zürich", "yy"}), ints({2}, {-1, 1})},
               {strings({2, 2}, {"x", "Zürich", "", "yy"}), strings({2}, {"yy", "Zürich"}),
                strings({2, 1}, {"x", "not given"}), ints({2}, {2, 2})});
  checkRunFails("g (string[n] a, int64[1] i) => (y) { y = Gather(a, i) }",
                {strings({1}, {"a"}), ints({1}, {1})}, {"out of range"});
}

TEST_CASE("StringConcat leaves no padding between its parts") {
  checkOutputs("g (string[n] a, string b) => (y) { y = StringConcat(a, b) }",
               {strings({3}, {"long", "", "é"}), strings({}, {"-x"})},
               {strings({3}, {"long-x", "-x", "é-x"})});
}

TEST_CASE("strings are refused where they would be taken for bytes") {
  checkRefused("g (string[2] a) => (y) { y = Cast<to = 1>(a) }",
               {"Cast", "strings are unsupported"});
  checkRefused("g (float[2] a) => (y) { y = Cast<to = 8>(a) }",
               {"unsupported element type string"});
  checkRefused("g (string[2] a) => (y) { y = Neg(a) }", {"cannot be string"});
  checkRefused("g (string[2] a, uint8[2] b) => (y) { y = Equal(a, b) }",
               {"must have the same type"});
  checkRefused(R"(g (string[2] a, bool c) => (y) {
      y = If<then_branch = t () => (r) { r = Identity(a) }, else_branch = e () => (s) { s = Identity(a) }>(c) })",
               {"strings are unsupported as the result of a branch"});
  checkRunFails("g (uint8[n,m] a) => (y) { y = Identity(a) }", {strings({1}, {"a"})},
                {"not string[1]"});
}

} // namespace
} // namespace modelc
