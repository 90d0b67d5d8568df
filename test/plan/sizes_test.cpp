// Models whose size formulas nest ever deeper.
#include "interpreter/interpreter.h"
#include "models/model_writer.h"
#include "models/targets.h"
#include "plan/report/formula_value.h"
#include "runner/compiled_model.h"

#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;
using Json = nlohmann::json;

namespace {

std::string crop(ModelWriter &writer, const std::string &x, int64_t first, int64_t end) {
  return writer.node("Slice",
                     {x, writer.integers({first}), writer.integers({end}), writer.integers({2})});
}

/// Each layer is an unpadded convolution plus its cropped input.
Model croppedResiduals(int layers, bool cropsFirst) {
  ModelWriter writer;
  std::string x = writer.input("float[1,4,n]");
  for (int layer = 0; layer < layers; ++layer) {
    const std::string early = cropsFirst ? crop(writer, x, 1, -1) : "";
    const std::string convolved = writer.node("Conv", {x, writer.weight("float[4,4,3]")});
    x = writer.node("Tanh",
                    {writer.node("Add", {convolved, cropsFirst ? early : crop(writer, x, 1, -1)})});
  }
  writer.output(x);
  return parseModel(writer.text());
}

/// Nothing says that the batch axes of the inputs are equal, so each of them may be 1.
Model sumOfUnnamed(int count) {
  ModelWriter writer;
  std::vector<std::string> inputs(count);
  for (int i = 0; i < count; ++i)
    inputs[i] = writer.input(fmt::format("float[b{},3]", i));
  writer.output(writer.node("Softmax", {writer.node("Sum", inputs)}));
  return parseModel(writer.text());
}

DimensionValues batches(int count, const std::function<int64_t(int)> &extent) {
  DimensionValues values;
  for (int i = 0; i < count; ++i)
    values[fmt::format("b{}", i)] = extent(i);
  return values;
}

} // namespace

TEST_CASE("cropped residual layers keep a plain extent") {
  for (const bool cropsFirst : {false, true}) {
    const Json plan = planOf(croppedResiduals(40, cropsFirst));
    CHECK(plan["outputs"][0]["shape"][2] == "n - 80");
    CHECK(plan["formulas"].empty());
  }
  checkAgainstInterpreter(croppedResiduals(4, true), bothDevices(),
                          {{{"n", 9}}, {{"n", 10}}, {{"n", 41}}});
}

TEST_CASE("an input too short for cropped layers is refused") {
  const Model model = croppedResiduals(4, true);
  const Executable executable(model, nativeCpu());
  for (const int64_t n : {0, 1, 2, 8})
    CHECK_THROWS_WITH(executable.run(seededInputs(model, {{"n", n}})),
                      ContainsSubstring("a window of 3 does not fit"));
}

TEST_CASE("slices of a dynamic axis are right at every length") {
  ModelWriter writer;
  const std::string x = writer.input("float[1,2,n]");
  for (const int64_t first : {-7, -2, 0, 1, 3})
    for (const int64_t end : {int64_t{-3}, int64_t{0}, int64_t{2}, INT64_MAX})
      writer.output(crop(writer, crop(writer, x, first, end), 1, -1));
  const Model model = parseModel(writer.text());
  const Executable executable(model, nativeCpu());
  for (int64_t n = 0; n < 10; ++n) {
    // With a fixed length, slices are worked out on plain numbers.
    const Model fixed = parseModel(model.text, {.dimensions = {{"n", {n, n}}}});
    const Tensors inputs = seededInputs(fixed);
    CHECK(haveSameBits(executable.run(inputs), interpret(fixed.graph, inputs)));
  }
}

TEST_CASE("a broadcast with an extent that it already has adds nothing") {
  ModelWriter writer;
  std::string x = writer.input("float[a,4]");
  const std::string mask = writer.input("float[b,4]");
  for (int layer = 0; layer < 50; ++layer)
    x = writer.node("Sin",
                    {layer % 2 ? writer.node("Mul", {x, mask}) : writer.node("Add", {mask, x})});
  writer.output(x);
  const Model model = parseModel(writer.text());
  CHECK(planOf(model)["outputs"][0]["shape"][0] == "select(b == 1, a, b)");
  checkAgainstInterpreter(model, {nativeCpu()},
                          {{{"a", 1}, {"b", 3}}, {{"a", 3}, {"b", 1}}, {{"a", 0}, {"b", 1}}});
}

TEST_CASE("formulas are inline while they are short, and named beyond that") {
  const Json few = planOf(sumOfUnnamed(3));
  CHECK(few["outputs"][0]["shape"][0] ==
        "select(select(b0 == 1, b1, b0) == 1, b2, select(b0 == 1, b1, b0))");
  CHECK(few["formulas"].empty());

  constexpr int count = 40;
  const Model model = sumOfUnnamed(count);
  const Executable executable(model, nativeCpu());
  const std::string text(CompiledModel(executable.library(), {}).graphJson());
  CHECK(text.size() < 100'000);
  const Json graph = Json::parse(text);
  const std::string extent = graph["outputs"][0]["shape"][0];
  CHECK(extent == executable.library().outputs()[0].axes[0].text);
  const DimensionValues lastDecides = batches(count, [](int i) { return i < count - 1 ? 1 : 5; });
  CHECK(evaluateFormula(extent, lastDecides) == std::nullopt);
  CHECK(evaluateFormula(extent, withFormulas(lastDecides, graph)) == 5);
}

TEST_CASE("many inputs with unnamed batch axes broadcast") {
  constexpr int count = 40;
  const Model model = sumOfUnnamed(count);
  checkAgainstInterpreter(model, bothDevices(),
                          {batches(count, [](int) { return 2; }),
                           batches(count, [](int i) { return i % 7 == 6 ? 3 : 1; })});

  const Tensors unequal = seededInputs(model, batches(count, [](int i) { return i < 30 ? 2 : 3; }));
  CHECK_THROWS_WITH(Executable(model, nativeCpu()).run(unequal),
                    ContainsSubstring("shapes [?,3] and [b30,3] do not broadcast"));
}

TEST_CASE("work on a measured size stays behind the checks that it relies on") {
  // The slice takes the extent n - 2, since the pool has checked that n is at least 3.
  const Model model = parseModel(R"(
    g (float[1,1,8] x, int64[1] n) => (pooled, y)
      <int64[1] zero = {0}, int64[1] one = {1}, int64[1] last = {-1}, int64[1] axis = {2}> {
      cut = Slice(x, zero, n, axis)
      [pool] pooled = MaxPool<kernel_shape = [3]>(cut)
      inner = Slice(cut, one, last, axis)
      y = Neg(inner) })");
  const Json plan = planOf(model, simulatedCuda().placing("pool", "cpu"));
  REQUIRE(plan["partitions"].size() == 3);
  CHECK(plan["partitions"][2]["ops"] == Json{"Slice", "Neg"});
}

TEST_CASE("a kernel divides by a size that the host works out") {
  const Model model = parseModel(R"(
    g (float[1,1,n] x) => (y)
      <int64[1] one = {1}, int64[1] last = {-1}, int64[1] axis = {2}, int64[1] three = {3},
       int64[3] twice = {1, 1, 2}> {
      thinned = Slice(x, one, last, axis, three)
      wide = Resize<mode = "nearest">(thinned, "", scales)
      inner = Slice(wide, one, last, axis)
      y = Tile(inner, twice)
      scales = Constant<value = float[3] {1, 1, 1.5}>() })");
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 20}}, {{"n", 9}}});
}

TEST_CASE("the -1 of a Reshape does not mention the axes that stay") {
  const Model model = parseModel(R"(
    g (float[b,2,n] x) => (y) <int64[4] windows = {0, 0, -1, 7}> { y = Reshape(x, windows) })");
  CHECK(planOf(model)["outputs"][0]["shape"] == Json{"b", 2, "n/7", 7});
  checkAgainstInterpreter(model, {nativeCpu()}, {{{"b", 3}, {"n", 14}}, {{"b", 0}, {"n", 7}}});
}
