// TopK and NonMaxSuppression on long rows, against the plain algorithms.
#include "interpreter/interpreter.h"
#include "onnx/checks.h"

#include <catch2/generators/catch_generators.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace modelc {
namespace {

/// Drawn from few values, so that most are tied.
std::vector<double> drawFrom(const std::vector<double> &values, int64_t count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<double> drawn(count);
  std::ranges::generate(drawn, [&] { return values[random() % values.size()]; });
  return drawn;
}

std::vector<int64_t> stableOrder(std::span<const double> row, bool descends) {
  const auto isLess = [](double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  std::vector<int64_t> order(row.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return descends ? isLess(row[b], row[a]) : isLess(row[a], row[b]);
  });
  return order;
}

TEST_CASE("TopK of long rows is a stable sort, with NaN highest and the zeros equal") {
  const bool largest = GENERATE(false, true);
  const Graph graph = importVerified(fmt::format(
      "g (float[m,n] x, int64[1] k) => (i) {{ y, i = TopK<largest = {:d}>(x, k) }}", largest));
  for (const auto &[rows, length, k] : std::vector<std::array<int64_t, 3>>{
           {2, 200, 70}, {1, 64, 64}, {1, 601, 515}, {2, 65, 0}, {1, 0, 0}, {0, 9, 3}}) {
    const auto x = drawFrom({-inf, -2, -1e-40, -0.0, 0, 0.5, 3, inf, nan, -nan}, rows * length, 1);
    std::vector<int64_t> expected;
    for (int64_t row = 0; row < rows; ++row)
      std::ranges::copy_n(stableOrder(std::span(x).subspan(row * length, length), largest).begin(),
                          k, std::back_inserter(expected));
    checkOutputs(graph, {floats({rows, length}, x), ints({1}, {k})}, {ints({rows, k}, expected)});
  }
}

TEST_CASE("TopK orders the extremes of each type") {
  const DType type = GENERATE(DType::Int8, DType::Int32, DType::UInt32, DType::Int64, DType::UInt64,
                              DType::Float16, DType::Float64);
  const std::string name = type == DType::Float64 ? "double" : fmt::format("{}", type);
  Tensor x(type, {4});
  x.set(0, lowestValue(type));
  x.set(1, cast(type, 1).scalar());
  x.set(2, highestValue(type));
  x.set(3, lowestValue(type));
  for (const bool largest : {false, true})
    checkOutputs(fmt::format("g ({}[n] x, int64[1] k) => (i) {{ y, i = TopK<largest={:d}>(x, k) }}",
                             name, largest),
                 {x, ints({1}, {4})},
                 {largest ? ints({4}, {2, 1, 0, 3}) : ints({4}, {0, 3, 1, 2})});
}

TEST_CASE("NonMaxSuppression picks greedily among many tied boxes") {
  constexpr int64_t count = 150, classes = 3;
  const bool hasThreshold = GENERATE(false, true);
  const int64_t limit = GENERATE(1, 12, 999);
  // Squares of side 4, which overlap by more than a half only if they are at most a step apart.
  const std::vector<double> places{0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  const auto xs = drawFrom(places, count, 1), ys = drawFrom(places, count, 77);
  std::vector<double> boxes, scores = drawFrom({-inf, -1, 0, 0.25, 0.5, 1}, classes * count, 3);
  std::fill_n(scores.begin() + count, count, 0);
  for (int64_t i = 0; i < count; ++i)
    boxes.insert(boxes.end(), {ys[i], xs[i], ys[i] + 4, xs[i] + 4});

  std::vector<int64_t> expected;
  for (int64_t group = 0; group < classes; ++group) {
    const auto own = std::span(scores).subspan(group * count, count);
    std::vector<int64_t> kept;
    for (const int64_t box : stableOrder(own, true)) {
      const auto covers = [&](int64_t other) {
        return std::abs(xs[box] - xs[other]) + std::abs(ys[box] - ys[other]) <= 1;
      };
      if ((hasThreshold && own[box] <= 0) || std::ssize(kept) == limit ||
          std::ranges::any_of(kept, covers))
        continue;
      kept.push_back(box);
      expected.insert(expected.end(), {0, group, box});
    }
  }
  checkOutputs(fmt::format(R"(
    g (float[1,n,4] boxes, float[1,3,n] scores) => (y)
      <int64 limit = {{{}}}, float overlap = {{0.5}}, float least = {{0}}> {{
      y = NonMaxSuppression(boxes, scores, limit, overlap{}) }})",
                           limit, hasThreshold ? ", least" : ""),
               {floats({1, count, 4}, boxes), floats({1, classes, count}, scores)},
               {ints({std::ssize(expected) / 3, 3}, expected)});
}

} // namespace
} // namespace modelc
