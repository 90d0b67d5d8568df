// Sizes and positions that come from the data.
#include "onnx/checks.h"

#include <algorithm>

namespace modelc {
namespace {

constexpr int64_t huge = std::numeric_limits<int64_t>::max();

TEST_CASE("Reshape resolves 0 and -1 at run time, and checks the shape") {
  const std::string model = "g (float[2,6] x, int64[3] shape) => (y) { y = Reshape(x, shape) }";
  const Tensor x = counting({2, 6});
  checkOutputs(model, {x, ints({3}, {0, -1, 2})}, {counting({2, 3, 2})});
  checkOutputs(model, {x, ints({3}, {-1, 0, 1})}, {counting({2, 6, 1})});
  checkRunFails(model, {x, ints({3}, {5, -1, 1})}, {"(Reshape)", "cannot reshape"});
  checkRunFails(model, {x, ints({3}, {-1, -1, 12})}, {"apart from one -1"});
  checkRunFails(model, {x, ints({3}, {-2, -6, 1})}, {"must lie in"});
  checkRunFails(model, {x, ints({3}, {huge, huge, 12})}, {"must lie in"});
}

TEST_CASE("the bounds of a Slice may themselves be slices at a run-time position") {
  const std::string model = R"(
    g (float[n,2] x, int64[k] offsets, int64[1] i) => (y) <int64[1] one = {1}> {
      j = Add(i, one)
      last = Add(j, one)
      start = Slice(offsets, i, j)
      end = Slice(offsets, j, last)
      y = Slice(x, start, end)
    })";
  const Tensor x = counting({4, 2}), offsets = ints({3}, {0, 1, 3});
  CHECK(importVerified(model).outputs[0].shape()[1].is(2));
  checkOutputs(model, {x, offsets, ints({1}, {1})}, {floats({2, 2}, {3, 4, 5, 6})});
  checkRunFails(model, {x, offsets, ints({1}, {2})}, {"'end' must have 1 entry"});
}

TEST_CASE("only the unknown entries of a shape are measured, and only once") {
  const Graph graph = importVerified(R"(
    g (int64[1] n, float x) => (y, z) <int64[1] four = {4}> {
      shape = Concat<axis = 0>(n, four)
      y = Expand(x, shape)
      z = ConstantOfShape(n)
    })");
  CHECK(graph.outputs[0].shape() == Shape{graph.outputs[1].shape()[0], 4});
  CHECK(std::ranges::count(inlineComposites(graph.nodes), "Measure", operationName) == 1);
  checkOutputs(graph, {ints({1}, {2}), floats({}, {7})}, {filled({2, 4}, 7), filled({2}, 0)});
}

TEST_CASE("Slice takes its bounds and steps at run time") {
  const std::string model = R"(
    g (float[5] x, int64[1] a, int64[1] b, int64[1] step) => (y) { y = Slice(x, a, b, , step) })";
  const auto inputs = [](int64_t start, int64_t end, int64_t step) {
    return Tensors{counting({5}), ints({1}, {start}), ints({1}, {end}), ints({1}, {step})};
  };
  checkOutputs(model, inputs(1, huge, 2), {floats({2}, {2, 4})});
  checkOutputs(model, inputs(-1, -huge - 1, -3), {floats({2}, {5, 2})});
  checkOutputs(model, inputs(3, 1, 1), {floats({0}, {})});
  checkRunFails(model, inputs(0, 5, 0), {"step on axis 0 is 0"});
}

TEST_CASE("Range, Pad, Split and Resize take their sizes at run time") {
  const std::string range = "g (float a, float b, float c) => (y) { y = Range(a, b, c) }";
  const auto scalar = [](double value) { return floats({}, {value}); };
  checkOutputs(range, {scalar(2), scalar(0.9), scalar(-0.5)}, {floats({3}, {2, 1.5, 1})});
  checkRunFails(range, {scalar(0), scalar(1), scalar(0)}, {"step is 0"});
  checkRunFails(range, {scalar(0), scalar(inf), scalar(1)}, {"length must lie in"});

  const std::string pad = "g (float[3] x, int64[2] pads) => (y) { y = Pad(x, pads) }";
  checkOutputs(pad, {counting({3}), ints({2}, {-1, 2})}, {floats({4}, {2, 3, 0, 0})});
  checkRunFails(pad, {counting({3}), ints({2}, {huge, -huge})}, {"'pads' is beyond"});

  const std::string split = "g (float[3] x, int64[2] sizes) => (a, b) { a, b = Split(x, sizes) }";
  checkOutputs(split, {counting({3}), ints({2}, {2, 1})}, {counting({2}), floats({1}, {3})});
  checkRunFails(split, {counting({3}), ints({2}, {4, -1})}, {"cannot be split"});

  const std::string resize =
      R"(g (float[2,2] x, float[2] s) => (y) { y = Resize<mode = "linear">(x, , s) })";
  checkOutputs(resize, {floats({2, 2}, {0, 4, inf, inf}), floats({2}, {1, 2})},
               {floats({2, 4}, {0, 1, 3, 4, inf, inf, inf, inf})});
  checkRunFails(resize, {counting({2, 2}), floats({2}, {1, nan})}, {"is not positive"});
}

TEST_CASE("NonZero and Compress keep what the data selects") {
  const std::string nonZero = "g (float[n,3] x) => (y) { y = NonZero(x) }";
  checkOutputs(nonZero, {floats({2, 3}, {0, 5, -0.0, nan, 0, 1})},
               {ints({2, 3}, {0, 1, 1, 1, 0, 2})});
  checkOutputs(nonZero, {floats({0, 3}, {})}, {ints({2, 0}, {})});
  checkOutputs("g (float[2,3] x, bool[2] c) => (y) { y = Compress<axis = 1>(x, c) }",
               {counting({2, 3}), bools({2}, {0, 1})}, {floats({2, 1}, {2, 5})});
}

TEST_CASE("NonZero of a constant is folded") {
  const Graph graph = importVerified("g () => (y) <bool[3] x = {1, 0, 1}> { y = NonZero(x) }");
  CHECK(graph.outputs[0].shape() == Shape{1, 2});
  checkOutputs(graph, {}, {ints({1, 2}, {0, 2})});
}

TEST_CASE("Unique sorts slices, or lists them as they first appear") {
  checkOutputs("g (float[4,2] x) => (y, i, j, n) { y, i, j, n = Unique<axis = 0>(x) }",
               {floats({4, 2}, {2, 0, 1, 9, 2, 0, 1, 3})},
               {floats({3, 2}, {1, 3, 1, 9, 2, 0}), ints({3}, {3, 1, 0}), ints({4}, {2, 1, 2, 0}),
                ints({3}, {1, 1, 2})});
  const std::string unsorted =
      "g (int64[m] x) => (y, i, j, n) { y, i, j, n = Unique<sorted = 0>(x) }";
  checkOutputs(unsorted, {ints({5}, {7, 3, 7, 5, 7})},
               {ints({3}, {7, 3, 5}), ints({3}, {0, 1, 3}), ints({5}, {0, 1, 0, 2, 0}),
                ints({3}, {3, 1, 1})});
  checkOutputs(unsorted, {ints({0}, {})}, Tensors(4, ints({0}, {})));
}

TEST_CASE("TopK is stable and ranks NaN highest, whether it selects or sorts") {
  const Tensor x = floats({7}, {1, 4, -inf, nan, 4, 1, 2}), k = ints({1}, {5});
  const auto check = [&](const std::string &attributes, const Tensors &expected) {
    const std::string model =
        "g (float[n] x, int64[1] k) => (y, i) { y, i = TopK<" + attributes + ">(x, k) }";
    checkOutputs(model, {x, k}, expected);
    checkOutputs(importVerified(model, {.constants = {{"k", k}}}), {x}, expected);
    checkRunFails(model, {x, ints({1}, {8})}, {"(TopK)", "must lie in"});
  };
  check("largest = 1", {floats({5}, {nan, 4, 4, 2, 1}), ints({5}, {3, 1, 4, 6, 0})});
  check("largest = 0", {floats({5}, {-inf, 1, 1, 2, 4}), ints({5}, {2, 0, 5, 6, 1})});
}

TEST_CASE("NonMaxSuppression treats each class by itself") {
  const std::string model = R"(
    g (float[1,3,4] boxes, float[1,2,3] scores, int64 limit) => (y)
      <float overlap = {0.5}, float least = {0.2}> {
      y = NonMaxSuppression(boxes, scores, limit, overlap, least)
    })";
  // The first two boxes have three quarters of their union in common.
  const Tensor boxes = floats({1, 3, 4}, {0, 0, 1, 4, 1, 3, 0, 0, 5, 5, 6, 6});
  const Tensor scores = floats({1, 2, 3}, {0.5, 0.9, 0.3, 0.8, 0.7, 0.1});
  checkOutputs(model, {boxes, scores, ints({}, {huge})},
               {ints({3, 3}, {0, 0, 1, 0, 0, 2, 0, 1, 0})});
  checkOutputs(model, {boxes, scores, ints({}, {1})}, {ints({2, 3}, {0, 0, 1, 0, 1, 0})});
  checkOutputs(model, {boxes, scores, ints({}, {0})}, {ints({0, 3}, {})});
}

TEST_CASE("RoiAlign without a sampling ratio samples each box as finely as it is large") {
  checkOutputs(R"(
    g (float[1,1,1,4] x, float[2,4] boxes, int64[2] owners) => (y) {
      y = RoiAlign(x, boxes, owners)
    })",
               {floats({1, 1, 1, 4}, {1, 2, 4, 13}), floats({2, 4}, {0, 0, 4, 1, 2, 0, 3, 1}),
                ints({2}, {0, 0})},
               {floats({2, 1, 1, 1}, {5, 4})});
}

TEST_CASE("MaxRoiPool rounds its bins outwards, and gives 0 outside the image") {
  checkOutputs("g (float[1,1,2,3] x, float[2,5] boxes) => (y) {"
               "  y = MaxRoiPool<pooled_shape = [1, 2]>(x, boxes) }",
               {floats({1, 1, 2, 3}, {-1, -2, -3, -4, 5, 6}),
                floats({2, 5}, {0, 0, 0, 2, 1, 0, 1.5, 0, 3, 0})},
               {floats({2, 1, 1, 2}, {5, 6, -3, 0})});
}

} // namespace
} // namespace modelc
