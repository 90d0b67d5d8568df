// The operators of ai.onnx.ml that encode, scale and pick columns, and ZipMap.
#include "onnx/checks.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace modelc {
namespace {

std::string node(std::string_view input, std::string_view call, int opset = 4) {
  return atMlOpset(opset, fmt::format("g ({} x) => (y) {{ y = ml.{}(x) }}", input, call));
}

TEST_CASE("an unknown category gives zeros, or fails the run") {
  checkOutputs(node("string[n,1]", R"(OneHotEncoder<cats_strings = ["Oslo", "", "Os"]>)"),
               {strings({4, 1}, {"Os", "Oslo!", "", "O"})},
               {floats({4, 1, 3}, {0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0})});
  checkOutputs(node("float[n]", "OneHotEncoder<cats_int64s = [0, -1]>"),
               {floats({3}, {-1.5, nan, 0})}, {floats({3, 2}, {0, 1, 0, 0, 1, 0})});
  const std::string strict = node("int64[n]", "OneHotEncoder<cats_int64s = [4], zeros = 0>");
  checkOutputs(strict, {ints({1}, {4})}, {floats({1, 1}, {1})});
  checkRunFails(strict, {ints({2}, {4, 5})}, {"OneHotEncoder", "'x' holds an unknown category"});
}

TEST_CASE("LabelEncoder matches NaN, takes the last of a repeated key, and has defaults") {
  checkOutputs(
      node("float[n]",
           "LabelEncoder<keys_tensor = float[4] {1, nan, 0, 1}, values_int64s = [1, 2, 3, 4]>"),
      {floats({4}, {1, -nan, -0.0, 7})}, {ints({4}, {4, 2, 3, -1})});
  checkOutputs(node("int64[n]", R"(LabelEncoder<classes_strings = ["a", "b"]>)", 1),
               {ints({2}, {1, 2})}, {strings({2}, {"b", "_Unused"})});
  checkOutputs(
      node("string[n]",
           R"(CategoryMapper<cats_strings = ["a"], cats_int64s = [8], default_int64 = 3>)"),
      {strings({2}, {"a", "A"})}, {ints({2}, {8, 3})});
  checkRefused(node("float[n]", "LabelEncoder<keys_int64s = [1], values_int64s = [1]>"),
               {"'x' is of type float32"});
  checkRefused(node("int64[n]", "LabelEncoder<keys_int64s = [1, 2], values_int64s = [1]>"),
               {"2 keys, but 1 value"});
  checkRefused(
      node(
          "int64[n]",
          R"(LabelEncoder<keys_int64s = [1], values_tensor = uint8[1] {1}, default_tensor = string[1] {"a"}>)"),
      {"'default_tensor'"});
}

TEST_CASE("every key of a long list is found, and none between them") {
  std::vector<int64_t> keys, all, expected;
  for (int64_t number = 70; number >= -70; --number) {
    const bool isKey = number % 2 != 0;
    all.push_back(number);
    expected.push_back(isKey ? number : 1000);
    if (isKey)
      keys.push_back(number);
  }
  const auto spelled = [](const std::vector<int64_t> &numbers) {
    std::vector<std::string> texts(numbers.size());
    std::ranges::transform(numbers, texts.begin(), [](int64_t n) { return std::to_string(n); });
    return texts;
  };
  const std::string rest = fmt::format("values_int64s = {}, default_int64 = 1000", keys);
  const Extents extents{std::ssize(all)};
  checkOutputs(node("int64[n]", fmt::format("LabelEncoder<keys_int64s = {}, {}>", keys, rest)),
               {ints(extents, all)}, {ints(extents, expected)});
  checkOutputs(
      node("string[n]", fmt::format("LabelEncoder<keys_strings = {}, {}>", spelled(keys), rest)),
      {strings(extents, spelled(all))}, {ints(extents, expected)});
}

TEST_CASE("columns are scaled, filled, normalized and binarized") {
  const Tensor x = floats({3, 2}, {-4, 3, 0, 0, 1, 0});
  const auto check = [&](std::string_view call, const std::vector<double> &expected) {
    checkOutputs(node("float[n,2]", call), {x}, {floats({3, 2}, expected)});
  };
  check("Scaler<offset = [1.0, 2.0], scale = [2.0]>", {-10, 2, -2, -4, 0, -4});
  check("Imputer<imputed_value_floats = [7.0, 8.0]>", {-4, 3, 7, 8, 1, 8});
  check("Binarizer<threshold = 1.0>", {0, 1, 0, 0, 0, 0});
  check(R"(Normalizer<norm = "MAX">)", {-4.0 / 3, 1, 0, 0, 1, 0});
  check(R"(Normalizer<norm = "L1">)", {-4.0 / 7, 3.0 / 7, 0, 0, 1, 0});
  check(R"(Normalizer<norm = "L2">)", {-0.8, 0.6, 0, 0, 1, 0});
  checkOutputs(node("int32[2]", "Imputer<imputed_value_int64s = [9], replaced_value_int64 = -1>"),
               {ints({2}, {-1, 0}, DType::Int32)}, {ints({2}, {9, 0}, DType::Int32)});
  checkRefused(node("float[n,2]", "Scaler<scale = [1.0, 2.0, 3.0]>"), {"'scale' has 3 entries"});
}

TEST_CASE("columns are picked and joined") {
  checkOutputs(
      atMlOpset(1, "g (string[3] x, int64[2,1] i) => (y) { y = ml.ArrayFeatureExtractor(x, i) }"),
      {strings({3}, {"a", "bb", "c"}), ints({2, 1}, {2, 1})}, {strings({1, 2}, {"c", "bb"})});
  checkOutputs(atMlOpset(1, "g (int64[n,3] a, int64[m,1] b) => (y) { y = "
                            "ml.FeatureVectorizer<inputdimensions = [2, 2]>(a, b) }"),
               {ints({1, 3}, {1, 2, 3}), ints({1, 1}, {4})}, {floats({1, 4}, {1, 2, 4, 0})});
}

TEST_CASE("a ZipMap's output is a matrix with labels") {
  const Graph graph =
      importVerified(atMlOpset(1, R"(g (float[n,2] x) => (seq(map(string, float)) y, z) {
      maps = ml.ZipMap<classlabels_strings = ["no", "yes"]>(x)
      y = Identity(maps)
      z = ml.ZipMap<classlabels_int64s = [3, 5]>(x) })"));
  checkOutputs(graph, {counting({2, 2})}, {counting({2, 2}), counting({2, 2})});
  CHECK(graph.meanings.labels.at("y") == Labels(std::vector<std::string>{"no", "yes"}));
  CHECK(graph.meanings.labels.at("z") == Labels(std::vector<int64_t>{3, 5}));
  checkRefused(node("float[n,3]", "ZipMap<classlabels_int64s = [3, 5]>"), {"must have 2 features"});
}

TEST_CASE("maps as inputs and later versions of the domain are refused with the cause") {
  checkRefused(node("map(string, float)", R"(DictVectorizer<string_vocabulary = ["a"]>)"),
               {"DictVectorizer", "a column for each key"});
  checkRefused(node("float[2]", "Binarizer", 6), {"version 6 of ai.onnx.ml"});
}

} // namespace
} // namespace modelc
