#include "interpreter/interpreter.h"
#include "onnx/checks.h"

#include <catch2/generators/catch_generators.hpp>

#include <complex>
#include <numbers>
#include <random>

namespace modelc {
namespace {

/// The largest error of a DFT of doubles [2, given, 3, 2] along axis 1, against its definition.
double errorOfTransform(const Graph &graph, int64_t given, int64_t length, bool isInverse) {
  Tensor x(DType::Float64, {2, given, 3, 2});
  std::minstd_rand random;
  for (int64_t i = 0; i < x.size(); ++i)
    x.set(i, Scalar::ofReal((random() % 2001 / 1000.0) - 1));
  const Tensor y = interpret(graph, Tensors{x})[0];
  REQUIRE(y.extents() == Extents{2, length, 3, 2});
  const auto at = [](const Tensor &tensor, int64_t signal, int64_t n) {
    const int64_t position = (((signal / 3 * tensor.extents()[1]) + n) * 6) + (signal % 3 * 2);
    return std::complex(tensor.realAt(position), tensor.realAt(position + 1));
  };
  double error = 0;
  for (int64_t signal = 0; signal < 6; ++signal) {
    for (int64_t k = 0; k < length; k += 1 + (length / 50)) {
      std::complex<double> sum;
      for (int64_t n = 0; n < std::min(given, length); ++n)
        sum += at(x, signal, n) *
               std::polar(1.0, (isInverse ? 2 : -2) * std::numbers::pi * (n * k % length) / length);
      error = std::max(error, std::abs(at(y, signal, k) * (isInverse ? length : 1.0) - sum));
    }
  }
  return error;
}

TEST_CASE("a DFT of any length is as exact as doubles allow") {
  const int64_t length = GENERATE(1, 2, 7, 32, 127, 131, 400, 2 * 257, 1024);
  const bool isInverse = length % 2 == 1;
  for (const std::string &extent : {std::to_string(length), std::string("n")}) {
    INFO(length << " as " << extent);
    const Graph graph = importVerified(fmt::format(
        "g (double[2,{},3,2] x) => (y) <int64 a = {{1}}> {{ y = DFT<inverse = {:d}>(x, , a) }}",
        extent, isInverse));
    CHECK(errorOfTransform(graph, length, length, isInverse) < 1e-12);
  }
}

TEST_CASE("a DFT pads or cuts its signal to the length that it is given") {
  const Graph graph = importVerified(
      "g (double[2,n,3,2] x) => (y) <int64 a = {1}, int64 l = {60}> { y = DFT(x, l, a) }");
  CHECK(errorOfTransform(graph, 41, 60, false) < 1e-12);
  CHECK(errorOfTransform(graph, 77, 60, false) < 1e-12);
}

TEST_CASE("an STFT takes a real signal without its last axis") {
  checkOutputs("g (float[1,n] x) => (y) <int64 step = {2}, float[2] window = {1, 10}> { y = "
               "STFT(x, step, window) }",
               {counting({1, 5})}, {floats({1, 2, 2, 2}, {21, 0, -19, 0, 43, 0, -37, 0})});
}

TEST_CASE("a DFT and its inverse, whole and one-sided") {
  checkOutputs(R"(
    g (float[1,4,1] x) => (whole, back, half, real) {
      whole = DFT(x)               back = DFT<inverse = 1>(whole)
      half = DFT<onesided = 1>(x)  real = DFT<inverse = 1, onesided = 1>(half)
    })",
               {counting({1, 4, 1})},
               {floats({1, 4, 2}, {10, 0, -2, 2, -2, 0, -2, -2}),
                floats({1, 4, 2}, {1, 0, 2, 0, 3, 0, 4, 0}),
                floats({1, 3, 2}, {10, 0, -2, 2, -2, 0}), counting({1, 4, 1})});
}

TEST_CASE("an STFT transforms windowed frames") {
  checkOutputs("g (float[1,n,1] x) => (y) <int64 step = {2}, float[2] window = {1, 10}> { y = "
               "STFT(x, step, window) }",
               {counting({1, 5, 1})}, {floats({1, 2, 2, 2}, {21, 0, -19, 0, 43, 0, -37, 0})});
}

TEST_CASE("a mel filter is a triangle between bins") {
  // Edges at 0, 700 and 2100 Hz are evenly spaced in mels, and fall in bins 0, 1 and 4.
  checkOutputs(R"(
    g () => (y) <int64 bands = {1}, int64 length = {8}, int64 rate = {4500}, float low = {0}, float high = {4900}> {
      y = MelWeightMatrix(bands, length, rate, low, high)
    })",
               {}, {floats({5, 1}, {0, 1, 2.0 / 3, 1.0 / 3, 0})});
}

} // namespace
} // namespace modelc
