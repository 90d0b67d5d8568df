// Flash attention and decoding attention, at the edges of their blocks, chunks and splits.
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <limits>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

void checkHasBothSchedules(const Model &model) {
  CHECK_THAT(printedAfter(model, "plan"),
             ContainsSubstring("decoding attention") && ContainsSubstring("flash attention"));
}

Model maskedAttention(std::string_view ending) {
  return parseModel(fmt::format(R"(
    g (float[2,n,16] q, float[2,m,16] k, float[2,m,16] v, float[n,m] mask) => (y) <float zero = {{0}}> {{
      keys = Transpose<perm = [0,2,1]>(k)
      products = MatMul(q, keys)
      scores = Add(products, mask)
      {}
      y = MatMul(shares, v) }})",
                                ending));
}

/// Inputs whose mask has `hidden` where a query does not see a key.
Tensors withMask(const Model &model, int64_t queries, int64_t keys, double hidden,
                 const std::function<bool(int64_t, int64_t)> &sees) {
  Tensors inputs = seededInputs(model, {{"n", queries}, {"m", keys}});
  for (int64_t i = 0; i < queries * keys; ++i)
    if (!sees(i / keys, i % keys))
      inputs[3].set(i, Scalar::ofReal(hidden));
  return inputs;
}

} // namespace

TEST_CASE("causal attention is right for any group of heads and size of head") {
  const auto [heads, shared, size, width] = GENERATE(table<int, int, int, int>(
      {{6, 2, 64, 64}, {2, 2, 20, 37}, {11, 1, 8, 8}, {16, 1, 256, 256}}));
  const Model model = parseModel(fmt::format(R"(<ir_version: 11, opset_import: ["" : 23]>
    g (float[1,{0},n,{2}] q, float[1,{1},n,{2}] k, float[1,{1},n,{3}] v, float[1,{1},p,{2}] past_k,
       float[1,{1},p,{3}] past_v) => (y) {{
      y, all_k, all_v = Attention<is_causal = 1, softcap = 3.0>(q, k, v, "", past_k, past_v) }})",
                                             heads, shared, size, width));
  checkHasBothSchedules(model);
  checkAgainstInterpreter(model, size == 20 ? cpuTargets() : Targets{nativeCpu()},
                          {{{"n", 1}, {"p", 0}},
                           {{"n", 1}, {"p", 127}},
                           {{"n", 2}, {"p", 255}},
                           {{"n", 6}, {"p", 12}},
                           {{"n", 7}, {"p", 58}},
                           {{"n", 67}, {"p", 0}},
                           {{"n", 0}, {"p", 3}}});
}

TEST_CASE("one token takes decoding attention, also with many heads to a group") {
  const Model model = parseModel(fmt::format(R"(<ir_version: 11, opset_import: ["" : 23]>
    g (float[1,{},1,16] q, float[1,2,p,16] k, float[1,2,p,16] v) => (y) {{ y = Attention(q, k, v) }})",
                                             GENERATE(14, 32)));
  CHECK_THAT(printedAfter(model, "plan"), ContainsSubstring("decoding attention"));
  checkAgainstInterpreter(model, {nativeCpu()}, {{{"p", 1}}, {{"p", 150}}});
}

TEST_CASE("rows that a mask hides in part or in whole come out as from a plain softmax") {
  const Model model = maskedAttention(GENERATE(
      "shares = Softmax(scores)",
      "plain = Softmax(scores)  isBad = IsNaN(plain)  shares = Where(isBad, zero, plain)"));
  checkHasBothSchedules(model);
  const auto banded = [](int64_t query, int64_t key) {
    return query != 2 && key > 130 + query && key < 200 + query && key != 150;
  };
  std::vector<Tensors> runs;
  for (const double hidden : {minusInfinity, double{std::numeric_limits<float>::lowest()}, -30.0})
    for (const int64_t queries : {4, 40})
      runs.push_back(withMask(model, queries, 300, hidden, banded));
  runs.push_back(seededInputs(model, {{"n", 3}, {"m", 0}}));
  runs.push_back(seededInputs(model, {{"n", 9}, {"m", 0}}));
  checkOnInputs(model, {nativeCpu()}, runs);
}

TEST_CASE("a row that a second mask hides whole comes out as from a plain softmax") {
  const Model model = parseModel(fmt::format(
      R"(
    g (float[2,n,16] q, float[2,m,16] k, float[2,m,16] v, float[n,m] causal, float[m] padding) => (y) {{
      keys = Transpose<perm = [0,2,1]>(k)
      products = MatMul(q, keys)
      {}
      shares = Softmax(scores)
      y = MatMul(shares, v) }})",
      GENERATE(
          "half = Add(products, causal)  scores = Add(half, padding)",
          "half = Add(products, padding)  twice = Add(half, half)  scores = Add(twice, causal)",
          "half = Add(products, padding)  less = Min(half, products)  scores = Add(less, "
          "causal)")));
  constexpr double lowest = std::numeric_limits<float>::lowest();
  std::vector<Tensors> runs;
  for (const double hidden : {minusInfinity, lowest})
    for (const int64_t queries : {4, 16}) {
      runs.push_back(withMask(model, queries, 16, lowest, std::greater_equal()));
      for (int64_t key = 0; key < 3; ++key)
        runs.back()[4].set(key, Scalar::ofReal(hidden));
    }
  checkOnInputs(model, {nativeCpu()}, runs);
}

TEST_CASE("attention is fused though its masks have lengths of their own") {
  const Model model = parseModel(R"(
    g (float[2,n,16] q, float[2,m,16] k, float[2,m,16] v, float[a] bias, float[n,b] mask) => (y) {
      keys = Transpose<perm = [0,2,1]>(k)  products = MatMul(q, keys)
      biased = Add(bias, products)  scores = Add(biased, mask)
      shares = Softmax(scores)  y = MatMul(shares, v) })");
  checkHasBothSchedules(model);
  checkAgainstInterpreter(model, {nativeCpu()},
                          {{{"n", 9}, {"m", 20}, {"a", 20}, {"b", 1}},
                           {{"n", 2}, {"m", 20}, {"a", 1}, {"b", 20}},
                           {{"n", 1}, {"m", 1}, {"a", 1}, {"b", 1}}});
}

TEST_CASE("attention is fused though later layers need its bias") {
  const Model model = parseModel(R"(
    g (float[2,n,16] q, float[2,m,16] k, float[2,m,16] v, float[2,1,m] places, float[n,m] mask) => (y) {
      keys = Transpose<perm = [0,2,1]>(k)  products = MatMul(q, keys)
      bias = Add(places, mask)
      scores = Add(products, bias)  shares = Softmax(scores)  mixed = MatMul(shares, v)
      products2 = MatMul(mixed, keys)
      scores2 = Add(products2, bias)  shares2 = Softmax(scores2)  y = MatMul(shares2, v) })");
  CHECK_THAT(printedAfter(model, "plan"), !ContainsSubstring("matmul"));
  checkAgainstInterpreter(model, {nativeCpu()}, {{{"n", 9}, {"m", 20}}, {{"n", 1}, {"m", 20}}});
}

TEST_CASE("an attention that returns its weights packs no cache for one token") {
  const Model model = parseModel(R"(
    g (float[3,1,40] q, float[3,m,40] k, float[3,m,70] v) => (y, shares) {
      keys = Transpose<perm = [0,2,1]>(k)  scores = MatMul(q, keys)
      shares = Softmax(scores)  y = MatMul(shares, v) })");
  CHECK_THAT(printedAfter(model, "plan"), !ContainsSubstring(".rhs"));
  checkAgainstInterpreter(model, cpuTargets(), {{{"m", 1}}, {{"m", 150}}, {{"m", 0}}});
}

TEST_CASE("keys that no query sees are never read") {
  const Model model = maskedAttention("shares = Softmax(scores)");
  const Executable executable(model, nativeCpu());
  for (const int64_t queries : {1, 40}) {
    Tensors inputs =
        withMask(model, queries, 200, minusInfinity, [](int64_t, int64_t key) { return key < 70; });
    const Tensors expected = executable.run(inputs);
    for (int64_t i = 70 * 16; i < 200 * 16; ++i)
      inputs[2].set(i, Scalar::ofReal(std::nan("")));
    CHECK(haveSameBits(executable.run(inputs), expected));
    CHECK(haveSameBits(executable.run(inputs, 1), expected));
  }
}
