// Reductions, normalizations and products of matrices.
#include "onnx/checks.h"

#include <cmath>

namespace modelc {
namespace {

TEST_CASE("each reduction of a row") {
  const auto check = [](std::string_view name, double expected) {
    checkOutputs(
        fmt::format("g (float[1,2] x) => (y) <int64[1] a = {{-1}}> {{ y = Reduce{}(x, a) }}", name),
        {floats({1, 2}, {4, -3})}, {floats({1, 1}, {expected})});
  };
  check("Sum", 1);
  check("Mean", 0.5);
  check("Prod", -12);
  check("Min", -3);
  check("Max", 4);
  check("L1", 7);
  check("L2", 5);
  check("SumSquare", 25);
  check("LogSum", 0);
  check("LogSumExp", std::log(std::exp(4) + std::exp(-3)));
}

TEST_CASE("without axes, a reduction takes all of them or none") {
  checkOutputs(R"(
    g (float[2,2] x) => (all, none) {
      all = ReduceSum<keepdims = 0>(x)
      none = ReduceSumSquare<noop_with_empty_axes = 1>(x)
    })",
               {counting({2, 2})}, {floats({}, {10}), floats({2, 2}, {1, 4, 9, 16})});
}

TEST_CASE("reducing nothing gives the identity") {
  checkOutputs(R"(
    g (float[2,0] x, float[0,1] w) => (sum, peak, product) <int64[1] a = {1}> {
      sum = ReduceSum(x, a)  peak = ReduceLogSumExp(x, a)  product = MatMul(x, w)
    })",
               {counting({2, 0}), counting({0, 1})},
               {filled({2, 1}, 0), filled({2, 1}, -inf), filled({2, 1}, 0)});
}

TEST_CASE("float16 is summed in float32") {
  const auto half = [](const Extents &shape, double value) {
    return filled(shape, value, DType::Float16);
  };
  checkOutputs(R"(
    g (float16[1,1,4096] x, float16[4096] w) => (mean, pooled, dot) {
      mean = ReduceMean(x)  pooled = GlobalAveragePool(x)  dot = MatMul(x, w)
    })",
               {half({1, 1, 4096}, 100), half({4096}, 0.125)},
               {half({1, 1, 1}, 100), half({1, 1, 1}, 100), half({1, 1}, 51200)});
}

TEST_CASE("ties go to the first index unless the last is asked for") {
  checkOutputs(R"(
    g (float[5] x) => (first, last, least, hard) {
      first = ArgMax(x)  last = ArgMax<select_last_index = 1, keepdims = 0>(x)
      least = ArgMin(x)  hard = Hardmax(x)
    })",
               {floats({5}, {1, 7, -inf, 7, -inf})},
               {ints({1}, {1}), ints({}, {3}), ints({1}, {2}), floats({5}, {0, 1, 0, 0, 0})});
}

TEST_CASE("running sums and products") {
  checkOutputs(atOpset(26, R"(
    g (float[4] x) => (sums, later, products) <int64 axis = {0}> {
      sums = CumSum(x, axis)  later = CumSum<exclusive = 1, reverse = 1>(x, axis)
      products = CumProd(x, axis)
    })"),
               {counting({4})},
               {floats({4}, {1, 3, 6, 10}), floats({4}, {9, 7, 4, 0}), floats({4}, {1, 2, 6, 24})});
}

TEST_CASE("before opset 13, Softmax runs over all the axes from the second on") {
  constexpr std::string_view model = "g (float[1,2,2] x) => (y) { y = Softmax(x) }";
  checkOutputs(atOpset(11, model), {filled({1, 2, 2}, 3)}, {filled({1, 2, 2}, 0.25)});
  checkOutputs(atOpset(13, model), {filled({1, 2, 2}, 3)}, {filled({1, 2, 2}, 0.5)});
}

TEST_CASE("Softmax copes with large and with masked rows") {
  const double lowest = std::numeric_limits<float>::lowest(), half = std::log(0.5);
  checkOutputs("g (float[4,2] x) => (y, z) { y = Softmax(x)  z = LogSoftmax(x) }",
               {floats({4, 2}, {1000, 800, lowest, lowest, -inf, 5, -inf, -inf})},
               {floats({4, 2}, {1, 0, 0.5, 0.5, 0, 1, nan, nan}),
                floats({4, 2}, {0, -200, half, half, -inf, 0, nan, nan})});
}

TEST_CASE("LayerNormalization is exact on rows with a large mean") {
  checkOutputs(R"(
    g (float[2,2] x) => (y, mean, inverse) <float[2] scale = {2, 3}, float[1] bias = {10}> {
      y, mean, inverse = LayerNormalization<epsilon = 3.0>(x, scale, bias)
    })",
               {floats({2, 2}, {30000, 30002, 7, 7})},
               {floats({2, 2}, {9, 11.5, 10, 10}), floats({2, 1}, {30001, 7}),
                floats({2, 1}, {0.5, 1 / std::sqrt(3)})});
}

TEST_CASE("each normalization takes its statistics over its own axes") {
  const auto check = [](std::string_view call, const std::vector<double> &expected) {
    checkOutputs(atOpset(23, fmt::format(R"(
      g (float[1,2,2] x) => (y) <float[2] s = {{1, 2}}, float[2] b = {{0, 10}}, float[2] v = {{4, 9}}> {{
        y = {}
      }})",
                                         call)),
                 {floats({1, 2, 2}, {1, 7, 7, 1})}, {floats({1, 2, 2}, expected)});
  };
  check("InstanceNormalization<epsilon = 7.0>(x, s, b)", {-0.75, 0.75, 11.5, 8.5});
  check("GroupNormalization<num_groups = 1, epsilon = 0.0>(x, s, b)", {-1, 1, 12, 8});
  check("BatchNormalization<epsilon = 0.0>(x, s, b, s, v)",
        {0, 3, 10 + (10.0 / 3), 10 - (2.0 / 3)});
  check("RMSNormalization<epsilon = 0.0>(x, s)", {0.2, 2.8, 1.4, 0.4});
  check("LpNormalization<p = 1>(x)", {0.125, 0.875, 0.875, 0.125});
  check("MeanVarianceNormalization<axes = [1]>(x)", {-1, 1, 1, -1});
  check("LRN<size = 2, alpha = 2.0, beta = 1.0, bias = 0.0>(x)", {0.02, 0.14, 1.0 / 7, 1});
}

TEST_CASE("MatMul broadcasts batches and takes vectors") {
  checkOutputs(R"(
    g (float[2,1,2] a, float[1,2,2] b, float[2] v) => (ab, av, vb, vv) {
      ab = MatMul(a, b)  av = MatMul(a, v)  vb = MatMul(v, b)  vv = MatMul(v, v)
    })",
               {counting({2, 1, 2}), counting({1, 2, 2}), counting({2})},
               {floats({2, 1, 2}, {7, 10, 15, 22}), floats({2, 1}, {5, 11}),
                floats({1, 2}, {7, 10}), floats({}, {5})});
}

TEST_CASE("Gemm transposes, scales and adds") {
  checkOutputs(R"(
    g (float[2,1] a, float[3,2] b, float[3] c) => (y) {
      y = Gemm<transA = 1, transB = 1, alpha = 2.0, beta = -1.0>(a, b, c)
    })",
               {counting({2, 1}), counting({3, 2}), counting({3})}, {floats({1, 3}, {9, 20, 31})});
  checkRefused("g (float[2,2] a, float[3] c) => (y) { y = Gemm(a, a, c) }", {"does not broadcast"});
}

TEST_CASE("Einsum") {
  const auto model = [](std::string_view equation, std::string_view operands) {
    return fmt::format(R"(g (float[2,2] x) => (y) {{ y = Einsum<equation = "{}">({}) }})", equation,
                       operands);
  };
  const Tensors x{counting({2, 2})};
  checkOutputs(model("ii", "x"), x, {floats({}, {5})});
  checkOutputs(model("ji", "x"), x, {floats({2, 2}, {1, 3, 2, 4})});
  checkOutputs(model("...i, ...i -> ...", "x, x"), x, {floats({2}, {5, 25})});
  checkOutputs(model("ij,jk->ki", "x, x"), x, {floats({2, 2}, {7, 15, 10, 22})});
  checkOutputs(model("ij,jk,kl", "x, x, x"), x, {floats({2, 2}, {37, 54, 81, 118})});
  checkRefused(model("ijk", "x"), {"does not suit"});
  checkRefused(model("ij->k", "x"), {"no input has"});
}

TEST_CASE("Det pivots, and gives 0 for a singular matrix") {
  checkOutputs("g (float[2,n,n] x) => (y) { y = Det(x) }",
               {floats({2, 3, 3}, {0, 2, 1, 3, 0, 0, 1, 1, 4, 0, 1, 2, 0, 3, 4, 0, 5, 6})},
               {floats({2}, {-21, 0})});
}

} // namespace
} // namespace modelc
