// One plan serves several CPU levels, which share what they can.
#include "models/targets.h"

#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include <set>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;
using Json = nlohmann::json;

namespace {

TestTarget x86(const std::string &levels) {
  return {levels, {.triple = "x86_64-linux-gnu", .cpu = levels}};
}

/// Those of a kernel's variants that one level may run.
std::set<std::string> functionsAt(const std::string &level, const Json &kernel) {
  std::set<std::string> functions;
  for (const Json &variant : kernel["variants"])
    if (std::ranges::contains(variant["cpu_levels"], Json(level)))
      functions.insert(variant["function"].get<std::string>());
  return functions;
}

} // namespace

TEST_CASE("levels add variants, but neither kernels nor workspace") {
  const Model model = parseModel(R"(
    g (float[1,8,20,20] x, float[32,8,5,5] w_a, float[32,32,5,5] w_b) => (y) {
      a = Conv<pads = [2,2,2,2]>(x, w_a)  r = Relu(a)  y = Conv<pads = [2,2,2,2]>(r, w_b) })");
  const Json single = planOf(model, x86("x86-64-v3")), portable = planOf(model, x86("portable"));
  CHECK(portable["kernels"].size() == single["kernels"].size());
  CHECK(portable["tensors"].size() == single["tensors"].size());
  CHECK(portable["memory"]["workspace_bytes"] == single["memory"]["workspace_bytes"]);
  CHECK_FALSE(single["kernels"][0]["variants"][0].contains("cpu_levels"));
  for (const Json &kernel : portable["kernels"]) {
    // One for each width of vectors.
    CHECK(kernel["variants"].size() == 3);
    for (const std::string level : portable["provenance"]["cpu_levels"])
      CHECK(functionsAt(level, kernel).size() == 1);
  }
  CHECK_THAT(printedAfter(model, "plan", x86("x86-64-v3,x86-64-v2")),
             ContainsSubstring("level 1 = x86-64-v3\n") && ContainsSubstring("if level in {1}\n"));
}

TEST_CASE("operands that levels prepare in different forms share their memory") {
  const Model model = parseModel(R"(
    g (float[4,90] x, float[40,90] k) => (y) { y = Gemm<transB = 1>(x, k) })");
  int64_t forms = 0;
  const Json plan = planOf(model, x86("portable"));
  for (const Json &tensor : plan["tensors"])
    if (tensor["storage"] == "workspace") {
      CHECK(tensor["offset"] == 0);
      ++forms;
    }
  CHECK(forms > 1);
  checkAgainstInterpreter(model, portableTargets());
}

TEST_CASE("a level takes a lower one's code only where its own would be no better") {
  const auto shares = [](const std::string &graph, const std::string &a, const std::string &b) {
    const Json kernel = planOf(parseModel(graph), x86(a + "," + b))["kernels"].back();
    REQUIRE_FALSE(functionsAt(a, kernel).empty());
    return functionsAt(a, kernel) == functionsAt(b, kernel);
  };
  const std::string floats = "g (float[9,64] x, float[64,64] w) => (y) { y = MatMul(x, w) }";
  CHECK(shares(floats, "x86-64-v3", "x86-64-v3+avxvnni"));
  // The loop IR is the same, but only one has an FMA.
  CHECK_FALSE(shares(floats, "sandybridge", "haswell"));

  const std::string bytes = "g (uint8[9,64] x, uint8[64,64] z) => (y) { y = MatMulInteger(x, z) }";
  CHECK(shares(bytes, "x86-64-v3", "x86-64-v3+zen4"));
  CHECK_FALSE(shares(bytes, "x86-64-v3", "x86-64-v3+avxvnni"));

  const std::string row = "g (float16[1,512] x, float16[512,512] w) => (y) { y = MatMul(x, w) }";
  CHECK_FALSE(shares(row, "x86-64-v3", "x86-64-v3+zen4"));
}

TEST_CASE("each level finds an operand that it prepared for an earlier kernel") {
  const Model model = parseModel(R"(
    g (float[n,40] x, float[n,40] z, float[24,40] k) => (a, b) {
      a = Gemm<transB = 1>(x, k)  b = Gemm<transB = 1>(z, k) })");
  const Json plan = planOf(model, x86("portable"));
  for (const std::string level : plan["provenance"]["cpu_levels"])
    CHECK(std::ranges::count_if(plan["kernels"], [&](const Json &kernel) {
            return !functionsAt(level, kernel).empty();
          }) == 3);
  checkAgainstInterpreter(model, portableTargets(), {{{"n", 1}}, {{"n", 9}}});
}

#ifdef __x86_64__
TEST_CASE("each level runs its own code") {
  if (!__builtin_cpu_supports("x86-64-v3"))
    SKIP("it needs a level with an FMA");
  const Executable library(
      parseModel("g (float[1] a, float[1] b) => (y) { square = Mul(a, a)  y = Sub(square, b) }"),
      x86("portable"));
  // Only an FMA keeps the last bit of the square.
  const Tensors inputs{Tensor::ofReals(DType::Float32, {1}, {4097}),
                       Tensor::ofReals(DType::Float32, {1}, {(4097 * 4097) - 1})};
  CHECK(library.run(inputs, 1, "x86-64-v2")[0].realAt(0) == 0);
  CHECK(library.run(inputs, 1, "x86-64-v3")[0].realAt(0) == 1);
  CHECK(library.run(inputs)[0].realAt(0) == 1);
}
#endif

TEST_CASE("levels are right in loops, and where the data decides a size") {
  const Model model = parseModel(R"(
    g (float[5,24] x, float[24,24] k, float[30] mask) => (y, z) <int64 trips = {3}, bool go = {1}> {
      y = Loop(trips, go, x) <body = b (int64 i, bool c, float[5,24] h) => (bool d, float[5,24] next) {
        d = Identity(c)  p = Gemm<transB = 1>(h, k)  next = Tanh(p) }>
      positive = Relu(mask)  found = NonZero(positive)  column = Cast<to = 1>(found)
      row = Transpose(column)  z = MatMul(row, column) })");
  checkAgainstInterpreter(model, portableTargets());
}
