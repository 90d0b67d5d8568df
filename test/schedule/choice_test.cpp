// Schedules as data: their keys, their candidates, and that each candidate is right.
#include "models/model_writer.h"
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include <cmath>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;
using Names = std::vector<std::string>;

namespace {

/// Each choice that compiling makes: its key and its candidates.
std::vector<std::pair<std::string, Names>> choicesIn(const Model &model, TestTarget target) {
  std::vector<std::pair<std::string, Names>> choices;
  target.options.tuning = [&](const std::string &key, const Candidates<std::string> &candidates) {
    Names &names = choices.emplace_back(key, Names()).second;
    for (const auto &[name, cost] : candidates)
      names.push_back(name);
    return std::nullopt;
  };
  planOf(model, target);
  return choices;
}

/// Takes the candidate that is `share` of the way down each list.
TestTarget forcing(double share, TestTarget target) {
  target.name += fmt::format(" at {} of each list", share);
  target.options.tuning = [share](const std::string &, const Candidates<std::string> &candidates) {
    return std::lround(share * static_cast<double>(candidates.size() - 1));
  };
  return target;
}

Model layers(int count, std::string_view type) {
  ModelWriter writer;
  std::string last = writer.input(type);
  for (int i = 0; i < count; ++i)
    last = writer.node("Softmax", {writer.node("Transpose", {last})});
  writer.output(last);
  return parseModel(writer.text());
}

} // namespace

TEST_CASE("a kernel's key follows its structure, and not its names or weights") {
  const auto keyOf = [](const std::string &text) {
    return choicesIn(parseModel(text), nativeCpu()).at(0).first;
  };
  const std::string key = keyOf("g (float[5,8] x, float[8,4] w) => (y) { y = MatMul(x, w) }");
  CHECK(key == keyOf("h (float[8,4] wide, float[5,8] a) => (b) { [named] b = MatMul(a, wide) }"));
  CHECK(key != keyOf("g (float[6,8] x, float[8,4] w) => (y) { y = MatMul(x, w) }"));
  CHECK(key != keyOf("g (float[5,8] x, float[8,4] w) => (y) { t = MatMul(x, w)  y = Relu(t) }"));
}

TEST_CASE("each choice of a kernel has a key of its own") {
  const auto choices = choicesIn(independent({"MatMul(float[n,64], float[64,48])"}), nativeCpu());
  const std::map<std::string, Names> byKey(choices.begin(), choices.end());
  CHECK(choices.size() >= 2);
  CHECK(byKey.size() == choices.size());
}

TEST_CASE("like kernels are scheduled once") {
  for (const TestTarget &target : bothDevices()) {
    CHECK(choicesIn(layers(40, "float[20,20]"), target).size() ==
          choicesIn(layers(4, "float[20,20]"), target).size());
    checkAgainstInterpreter(layers(6, "float[20,20]"), {target});
  }
}

TEST_CASE("like kernels keep their own weights, temporaries and messages") {
  const Model model = parseModel(R"(
    g (float[5,8] x, float[8,8] w1, float[8,8] w2, int64[5] i, int64[5] j) => (y) {
      a = Gather(x, i)  b = MatMul(a, w1)  [late] c = Gather(b, j)  y = MatMul(c, w2) })");
  checkAgainstInterpreter(model, bothDevices());
  Tensors inputs = seededInputs(model);
  inputs.at(2).mutableBytes()[0] = std::byte{99};
  for (const TestTarget &target : bothDevices())
    CHECK_THROWS_WITH(Executable(model, target).run(inputs), ContainsSubstring("'late'"));
}

TEST_CASE("tuning overrules the cost model, and the plan says what was chosen") {
  const Model model = independent({"MatMul(float[50,64], const float[64,48])"});
  for (const TestTarget &target : bothDevices()) {
    const Names names = choicesIn(model, target).at(0).second;
    CHECK(std::set(names.begin(), names.end()).size() == names.size());
    const auto chosen = [&](double share) {
      return planOf(model, forcing(share, target))["kernels"][0]["variants"][0]["schedule"];
    };
    CHECK(chosen(0) == names.front());
    CHECK(chosen(1) == names.back());
  }
}

TEST_CASE("candidates that the cost model would not pick are right too") {
  const double share = GENERATE(0, 0.3, 0.7, 1);
  const Model model = independent({
      "MatMul(float[37,150], const float[150,70])",
      "MatMul(float[n,70], float[70,9])",
      "MatMulInteger(uint8[19,33], const int8[33,40])",
      "Conv<pads=[1,1,1,1]>(float[1,5,9,9], const float[24,5,3,3])",
      "Conv<group=32>(float[1,32,9,9], const float[32,1,3,3])",
      "Softmax(float[n,75])",
      "Transpose(float[40,50])",
      "Tanh(float[n,77])",
  });
  const Model attention = parseModel(R"(
    g (float[2,n,16] q, float[2,16,70] k, float[2,70,16] v) => (y) {
      s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v) })");
  const std::vector<DimensionValues> sizes{{{"n", 1}}, {{"n", 53}}};
  const TestTarget inFp16 = forcing(share, simulatedCuda().in(Precision::Fp16));
  checkAgainstInterpreter(model, {forcing(share, nativeCpu()), forcing(share, simulatedCuda())},
                          sizes);
  checkAgainstInterpreter(attention, {forcing(share, nativeCpu())}, sizes);
  for (const Model *rounded : {&model, &attention})
    checkAgainstInterpreter(*rounded, {inFp16}, sizes, {.relativeL2 = 2e-3});
}

TEST_CASE("a typical value steers the tiles, and other sizes stay right") {
  const std::string text = "g (float[n,64] x, float[64,256] w) => (y) { y = MatMul(x, w) }";
  const Model plain = parseModel(text), steered = parseModel(text, {.typicalValues = {{"n", 2}}});
  const auto scheduleOf = [](const Model &model) {
    return planOf(model, avx2Cpu())["kernels"][0]["variants"].back()["schedule"].get<std::string>();
  };
  CHECK(scheduleOf(steered).starts_with("gemm 2x"));
  CHECK_FALSE(scheduleOf(plain).starts_with("gemm 2x"));
  checkAgainstInterpreter(steered, bothDevices(), {{{"n", 1}}, {{"n", 2}}, {{"n", 41}}});
}

TEST_CASE("assumed extents whose product overflows do not refuse a model") {
  const Model model = parseModel(R"(
    g (float[a,b,c,d,e,f,g,h,i,j,k,l,m,8] x, float[8,8] w) => (y) {
      t = MatMul(x, w)  y = Softmax(t) })");
  DimensionValues size;
  for (char name = 'a'; name <= 'm'; ++name)
    size[{name}] = name % 4 == 0 ? 2 : 1;
  checkAgainstInterpreter(model, bothDevices(), {size});
}

TEST_CASE("typical values whose product overflows do not refuse a model") {
  const Model model = parseModel(
      R"(
    g (float[a,32,b,c] x, float[a,b,8] p, float[a,8,c] q) => (y, z) <int64[4] shape = {32, 32, 3, 3}> {
      w = ConstantOfShape<value = float[1] {0.125}>(shape)
      y = Conv<pads=[1,1,1,1]>(x, w)  t = MatMul(p, q)  z = Softmax(t) })",
      {.typicalValues = {{"a", largestExtent}, {"b", largestExtent}, {"c", largestExtent}}});
  checkAgainstInterpreter(model, bothDevices(), {{{"a", 2}, {"b", 5}, {"c", 7}}});
}
