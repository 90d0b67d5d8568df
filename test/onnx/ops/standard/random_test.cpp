#include "interpreter/interpreter.h"
#include "onnx/checks.h"

#include <cmath>

namespace modelc {
namespace {

/// Checks the first two moments of the output, to within four standard errors or so.
void checkMoments(const std::string &model, const Tensors &inputs, double mean, double variance) {
  const Tensor draws = interpret(importVerified(model), inputs)[0];
  const auto count = static_cast<double>(draws.size());
  double sum = 0, squares = 0;
  for (int64_t i = 0; i < draws.size(); ++i) {
    sum += draws.realAt(i);
    squares += std::pow(draws.realAt(i) - mean, 2);
  }
  INFO(model);
  CHECK(std::abs((sum / count) - mean) < 4 * std::sqrt(variance / count));
  CHECK(std::abs((squares / count) - variance) < 8 * variance / std::sqrt(count));
}

TEST_CASE("random operators follow their distributions") {
  checkMoments("g () => (y) { y = RandomUniform<shape = [9000], low = 2.0, high = 8.0>() }", {}, 5,
               3);
  checkMoments("g () => (y) { y = RandomNormal<shape = [9000], mean = 1.0, scale = 3.0>() }", {}, 1,
               9);
  checkMoments("g (float[n] p) => (y) { y = Bernoulli(p) }", {filled({9000}, 0.2)}, 0.2, 0.16);
  checkMoments("g (float[1,3] x) => (y) { y = Multinomial<sample_size = 9000>(x) }",
               {floats({1, 3}, {0, -inf, std::log(3)})}, 1.5, 0.75);
  checkMoments("g (float[n] x, float ratio, bool trains) => (y) { y = Dropout(x, ratio, trains) }",
               {filled({9000}, 1), floats({}, {0.75}), bools({}, {1})}, 1, 3);
}

TEST_CASE("a Dropout that always trains scales what its mask keeps") {
  const auto model = [](std::string_view ratio, std::string_view rest) {
    return fmt::format(
        "g (float[n] x) => (y) <float r = {{{}}}, bool on = {{1}}, float four = {{4}}> "
        "{{ d, mask = Dropout(x, r, on)  {} }}",
        ratio, rest);
  };
  checkMoments(model("0.75", "y = Identity(d)"), {filled({9000}, 1)}, 1, 3);
  checkOutputs(model("0.75", "all = Mul(x, four)  y = Where(mask, d, all)"), {filled({99}, 1)},
               {filled({99}, 4)});
  checkRefused(model("1", "y = Identity(d)"), {"ratio", "below 1"});
}

TEST_CASE("draws are independent between nodes, and between the trips of a loop") {
  checkMoments(R"(
    g () => (y) { a = RandomNormal<shape = [9000]>()  b = RandomNormalLike(a)  y = Sub(a, b) })",
               {}, 0, 2);
  checkMoments(R"(
    g () => (y) <int64 count = {2000}> {
      y = Loop(count, "") <body = b (i, c) => (c, t) { t = RandomNormal<shape = [1]>() }>
    })",
               {}, 0, 1);
}

} // namespace
} // namespace modelc
