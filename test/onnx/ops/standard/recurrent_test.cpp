#include "onnx/checks.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace modelc {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

constexpr std::array sequence{0.5, -1.0, 2.0};
Tensor sequenceTensor() { return floats({3, 1, 1}, {sequence.begin(), sequence.end()}); }

TEST_CASE("an RNN runs both ways over sequences of different lengths") {
  // With these weights the state is the digits seen so far.
  checkOutputs(R"(
    g (float[n,2,1] x, int32[2] lengths) => (y, last) <float[2,1,1] w = {1, 1}, float[2,1,1] r = {10, 10}> {
      y, last = RNN<hidden_size = 1, direction = "bidirectional", activations = ["Relu", "Relu"]>(x, w, r, , lengths)
    })",
               {counting({3, 2, 1}), ints({2}, {3, 2}, DType::Int32)},
               {floats({3, 2, 2, 1}, {1, 2, 531, 42, 13, 24, 53, 4, 135, 0, 5, 0}),
                floats({2, 2, 1}, {135, 24, 531, 42})});
}

TEST_CASE("an RNN may put the batch first, and start from a state") {
  checkOutputs(R"(
    g (float[1,2,1] x, float[1,1,2] h) => (y) <float[1,2,1] w = {1, 2}, float[1,2,2] r = {0, 1, 10, 0}> {
      y = RNN<hidden_size = 2, layout = 1, activations = ["Relu"], clip = 50.0>(x, w, r, , , h)
    })",
               {counting({1, 2, 1}), floats({1, 1, 2}, {3, 4})},
               {floats({1, 2, 1, 2}, {5, 32, 34, 50})});
}

TEST_CASE("a GRU resets before or after its recurrent product") {
  for (const bool resetsLast : {false, true}) {
    double h = 0;
    for (const double x : sequence) {
      const double update = sigmoid((0.1 * x) + (0.4 * h) + 0.7 - 0.1);
      const double reset = sigmoid((0.2 * x) + (0.5 * h) + 0.8 - 0.2);
      const double memory = resetsLast ? reset * ((0.6 * h) - 0.3) : (0.6 * reset * h) - 0.3;
      h = ((1 - update) * std::tanh((0.3 * x) + 0.9 + memory)) + (update * h);
    }
    checkOutputs(fmt::format(R"(
      g (float[3,1,1] x) => (h)
      <float[1,3,1] w = {{0.1, 0.2, 0.3}}, float[1,3,1] r = {{0.4, 0.5, 0.6}},
       float[1,6] b = {{0.7, 0.8, 0.9, -0.1, -0.2, -0.3}}> {{
        y, h = GRU<hidden_size = 1, linear_before_reset = {:d}>(x, w, r, b)
      }})",
                             resetsLast),
                 {sequenceTensor()}, {floats({1, 1, 1}, {h})});
  }
}

constexpr std::string_view lstm = R"(
  g (float[3,1,1] x) => (h, c)
  <float[1,4,1] w = {0.1, 0.2, 0.3, 0.4}, float[1,4,1] r = {0.5, 0.6, 0.7, 0.8},
   float[1,8] b = {1, 2, 3, 4, -0.5, -1, -1.5, -3}, float[1,3] p = {-0.1, -0.2, -0.3}> {
    y, h, c = LSTM<hidden_size = 1>(x, w, r, b, , , , p)
  })";

TEST_CASE("an LSTM's gates are input, output, forget and cell, with peepholes") {
  double h = 0, c = 0;
  for (const double x : sequence) {
    const double in = sigmoid((0.1 * x) + (0.5 * h) + 0.5 - (0.1 * c));
    const double forget = sigmoid((0.3 * x) + (0.7 * h) + 1.5 - (0.3 * c));
    c = (forget * c) + (in * std::tanh((0.4 * x) + (0.8 * h) + 1));
    h = sigmoid((0.2 * x) + (0.6 * h) + 1 - (0.2 * c)) * std::tanh(c);
  }
  checkOutputs(lstm, {sequenceTensor()}, {floats({1, 1, 1}, {h}), floats({1, 1, 1}, {c})});
}

TEST_CASE("an LSTM's loop has one product, and carries only its two states") {
  const std::vector<Node> primitives = inlineComposites(importVerified(lstm).nodes);
  const auto found = std::ranges::find(primitives, "Loop", operationName);
  REQUIRE(found != primitives.end());
  CHECK(std::ranges::count(found->as<Loop>()->body, "MatMul", operationName) == 1);
  CHECK(found->as<Loop>()->states.size() == 2);
}

TEST_CASE("recurrent weights must suit the input") {
  checkRefused("g (float[3,1,2] x, float[1,4,1] w) => (y) { y = LSTM<hidden_size = 1>(x, w, w) }",
               {"weight 'w' must have shape [1,4,2]"});
}

} // namespace
} // namespace modelc
