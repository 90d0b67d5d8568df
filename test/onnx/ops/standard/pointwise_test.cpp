#include "onnx/checks.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace modelc {
namespace {

/// Compares an operator with a function of doubles, at each of the points.
void checkFunction(std::string_view call, double (*function)(double),
                   const std::vector<double> &points = {-100, -2, -0.5, 0, 0.25, 3, 100}) {
  std::vector<double> expected(points.size());
  std::ranges::transform(points, expected.begin(), function);
  const Extents shape{std::ssize(points)};
  checkOutputs(atOpset(24, fmt::format("g (float[n] x) => (y) {{ y = {}(x) }}", call)),
               {floats(shape, points)}, {floats(shape, expected)});
}

TEST_CASE("activations follow their formulas, also where a float exp() overflows") {
  using std::exp, std::tanh, std::numbers::pi;
  checkFunction("Sigmoid", [](double x) { return (tanh(x / 2) + 1) / 2; });
  checkFunction("Softplus", [](double x) { return std::log(1 + exp(x)); });
  checkFunction("Softsign", [](double x) { return x / (1 + std::abs(x)); });
  checkFunction("Mish", [](double x) { return x * tanh(std::log(1 + exp(x))); });
  checkFunction("Swish<alpha = 2.0>", [](double x) { return x / (1 + exp(-2 * x)); });
  checkFunction("Elu<alpha = 2.0>", [](double x) { return x > 0 ? x : 2 * (exp(x) - 1); });
  checkFunction("Celu<alpha = 2.0>", [](double x) { return x > 0 ? x : 2 * (exp(x / 2) - 1); });
  checkFunction("Selu", [](double x) { return 1.050701 * (x > 0 ? x : 1.673263 * (exp(x) - 1)); });
  checkFunction("HardSigmoid", [](double x) { return std::clamp((x / 5) + 0.5, 0.0, 1.0); });
  checkFunction("HardSwish", [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; });
  checkFunction("ThresholdedRelu", [](double x) { return x > 1 ? x : 0; });
  checkFunction("Shrink<bias = 1.0>",
                [](double x) { return std::abs(x) > 0.5 ? x - std::copysign(1, x) : 0; });
  checkFunction("Gelu", [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; });
  checkFunction(R"(Gelu<approximate = "tanh">)", [](double x) {
    return x / 2 * (1 + tanh(std::sqrt(2 / pi) * (x + (0.044715 * std::pow(x, 3)))));
  });
}

TEST_CASE("Round takes ties to even, and Sign keeps NaN") {
  checkFunction("Round", [](double x) { return std::nearbyint(x); }, {-2.5, -0.5, 0.5, 1.5, 2.6});
  checkFunction("Sign", [](double x) { return x == 0 ? 0 : x / std::abs(x); }, {-3, 0, 2, nan});
}

TEST_CASE("NaN survives Relu, Clip and either operand of Max and Min") {
  checkOutputs(R"(
    g (float[3] x) => (a, b, c, d) <float one = {1}> {
      a = Relu(x)  b = Clip(x, , one)  c = Max(one, x)  d = Min(x, one)
    })",
               {floats({3}, {nan, -2, 2})},
               {floats({3}, {nan, 0, 2}), floats({3}, {nan, -2, 1}), floats({3}, {nan, 1, 2}),
                floats({3}, {nan, -2, 1})});
}

TEST_CASE("arithmetic that only looks removable is kept") {
  checkOutputs(R"(
    g (float[2] x) => (product, difference, wider) <float zero = {0}, float[2,1] ones = {1, 1}> {
      product = Mul(x, zero)  difference = Sub(x, x)  wider = Mul(x, ones)
    })",
               {floats({2}, {inf, 3})},
               {floats({2}, {nan, 0}), floats({2}, {nan, 0}), floats({2, 2}, {inf, 3, inf, 3})});
}

TEST_CASE("Div truncates and Mod takes the divisor's sign, folded or not") {
  const std::string model = R"(
    g (int64[4] a, int64[4] b) => (q, m, f) { q = Div(a, b)  m = Mod(a, b)  f = Mod<fmod = 1>(a, b) })";
  const Tensor a = ints({4}, {-7, 7, -7, -8}), b = ints({4}, {4, -4, -4, 4});
  const Tensors expected{ints({4}, {-1, -1, 1, -2}), ints({4}, {1, -1, -3, 0}),
                         ints({4}, {-3, 3, -3, 0})};
  checkOutputs(model, {a, b}, expected);
  checkOutputs(importVerified(model, {.constants = {{"a", a}, {"b", b}}}), {}, expected);
}

TEST_CASE("the shortcuts for Pow agree with pow()") {
  checkOutputs(R"(
    g (float[4] x) => (a, b, c) <float half = {0.5}, int64 three = {3}, float odd = {1.5}> {
      a = Pow(x, half)  b = Pow(x, three)  c = Pow(x, odd)
    })",
               {floats({4}, {4, -1, -inf, 0})},
               {floats({4}, {2, nan, inf, 0}), floats({4}, {64, -1, -inf, 0}),
                floats({4}, {8, nan, inf, 0})});
  checkOutputs("g (int64[3] x, int64[3] n) => (y) { y = Pow(x, n) }",
               {ints({3}, {3, -1, 2}), ints({3}, {39, 101, -1})},
               {ints({3}, {4052555153018976267, -1, 0})});
}

TEST_CASE("a round trip through a narrower type loses what it should") {
  checkOutputs(R"(
    g (float[3] x) => (whole, truth, half) {
      i = Cast<to = 6>(x)   whole = CastLike(i, x)
      b = Cast<to = 9>(x)   truth = CastLike(b, x)
      h = Cast<to = 10>(x)  half = CastLike(h, x)
    })",
               {floats({3}, {-1.75, 0, 2049})},
               {floats({3}, {-1, 0, 2049}), floats({3}, {1, 0, 1}), floats({3}, {-1.75, 0, 2048})});
}

TEST_CASE("half types are widened for the whole of an operator") {
  const Tensor large = filled({}, 60000, DType::Float16);
  checkOutputs("g (float16 x) => (y) { y = Mean(x, x) }", {large}, {large});
}

TEST_CASE("Where broadcasts operands of which none has the result's shape") {
  checkOutputs("g (bool[2,1] c, float[3] a, float b) => (y) { y = Where(c, a, b) }",
               {bools({2, 1}, {0, 1}), counting({3}), floats({}, {9})},
               {floats({2, 3}, {9, 9, 9, 1, 2, 3})});
}

TEST_CASE("old opsets say at which axis an operand lines up") {
  checkOutputs(atOpset(6, R"(
    g (float[1,2,2] x, float[2] b) => (y, z) {
      y = Add<broadcast = 1, axis = 1>(x, b)
      n = Neg(x)
      z = PRelu(n, b)
    })"),
               {counting({1, 2, 2}), floats({2}, {10, 20})},
               {floats({1, 2, 2}, {11, 12, 23, 24}), floats({1, 2, 2}, {-10, -20, -60, -80})});
}

TEST_CASE("comparisons, tests and shifts") {
  checkOutputs(R"(
    g (float[3] x, uint8[3] n) => (a, b, c, d) <float one = {1}, uint8 bits = {129}> {
      a = GreaterOrEqual(x, one)  b = IsNaN(x)  c = IsInf<detect_positive = 0>(x)
      d = BitShift<direction = "LEFT">(bits, n)
    })",
               {floats({3}, {inf, nan, -inf}), ints({3}, {0, 1, 8}, DType::UInt8)},
               {bools({3}, {1, 0, 0}), bools({3}, {0, 1, 0}), bools({3}, {0, 0, 1}),
                ints({3}, {129, 2, 0}, DType::UInt8)});
}

TEST_CASE("Dropout passes its input on, unless an old opset makes it train") {
  checkOutputs("g (float[2] x) => (y, mask) { y, mask = Dropout(x) }", {counting({2})},
               {counting({2}), bools({2}, {1, 1})});
  checkRefused(atOpset(6, "g (float[2] x) => (y) { y = Dropout(x) }"), {"training", "is_test"});
}

} // namespace
} // namespace modelc
