// The CPU's methods for grouped, dilated and transposed convolutions, and for RoiAlign.
#include "interpreter/interpreter.h"
#include "models/model_writer.h"
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <cmath>

using namespace modelc;
using namespace modelc::test;

namespace {

const Tolerance ofWinograd{.relativeL2 = 5e-6};

int64_t countIn(const std::string &text, std::string_view word) {
  int64_t count = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1))
    ++count;
  return count;
}

/// How often the plan for AVX2 has this word.
int64_t countInPlan(const Model &model, std::string_view word) {
  return countIn(printedAfter(model, "plan", avx2Cpu()), word);
}

} // namespace

TEST_CASE("Winograd takes groups, dilations and 2×2 filters") {
  const Model model = independent({
      "Conv<pads=[1,1,1,1], group=3>(float[2,51,11,12], const float[57,17,3,3])",
      "Conv<pads=[2,3,2,3], dilations=[2,3]>(float[1,32,15,23], const float[32,32,3,3])",
      "Conv<pads=[4,4,4,4], dilations=[4,4]>(float[1,32,12,11], const float[32,32,3,3])",
      "Conv<pads=[0,0,1,1]>(float[1,64,8,15], const float[64,64,2,2])",
      "Conv(float[1,64,16,11], const float[64,64,2,2])",
      "Conv(float[1,64,10,10], const float[64,64,2,2])",
      "Conv<dilations=[2,2]>(float[1,64,h,18], const float[64,64,2,2])",
  });
  CHECK(countInPlan(model, "= winograd_in") == 7);
  checkAgainstInterpreter(model, cpuTargets(), {{{"h", 13}}, {{"h", 3}}}, ofWinograd);
}

TEST_CASE("Winograd takes a large image in bands, with the same result") {
  const Model model = parseModel(R"(
    g (float[n,16,h,v] x, float[17,16,3,3] w, float[17] wb) => (y) {
      c = Conv<pads=[1,1,1,1]>(x, w, wb)  y = Sigmoid(c) })");
  CHECK(countInPlan(model, "for band") == 1);
  CHECK(countIn(printedAfter(model, "schedule", avx2Cpu()), "prefetch") >= 36);
  const Executable banded(model, nativeCpu()), direct(model, nativeCpu().without("winograd"));
  // 3 bands that overlap, 1 band, and none.
  for (const auto &[n, h] : {std::pair(2, 107), std::pair(1, 2), std::pair(0, 5)}) {
    const Tensors inputs = seededInputs(model, {{"n", n}, {"h", h}, {"v", 101}});
    const std::vector<double> actual = elementsOf(banded.run(inputs)[0]);
    const auto isClose = [](double a, double b) { return std::abs(a - b) < 2e-5; };
    CHECK(std::ranges::equal(actual, elementsOf(direct.run(inputs)[0]), isClose));
  }
}

TEST_CASE("RoiAlign skips the samples that a smaller box does not take") {
  const Model model = parseModel(R"(
    g (float[2,3,9,8] x, float[37,3,1,1] w, float[n,4] corners, int64[n] owners) => (y)
      <float[4] scale = {1, 2, 19, 11}> {
      image = Conv(x, w)  boxes = Mul(corners, scale)
      y = RoiAlign<output_height=2, output_width=3>(image, boxes, owners) })");
  checkAgainstInterpreter(model, allTargets(), {{{"n", 11}}, {{"n", 0}}});
}

TEST_CASE("narrow groups lie side by side in a vector") {
  const Model model = parseModel(R"(
    g (float[2,20,5,11] x, float[20,4,3,3] w, float[20] wb, float[2,20,5,11] skip,
       float[n,24,h,v] open, float[24,8,3,3] wo, float[1,6,19] line, float[6,2,5] wl,
       float[1,48,3,4] wider, float[48,16,1,2] ww) => (y, strided, dilated, sixteens) {
      c = Conv<pads=[1,1,1,1], group=5>(x, w, wb)  sum = Add(c, skip)  y = Relu(sum)
      strided = Conv<pads=[1,1,1,1], strides=[2,2], group=3>(open, wo)
      dilated = Conv<pads=[3,0], dilations=[2], group=3>(line, wl)
      sixteens = Conv<group=3>(wider, ww) })");
  CHECK(countInPlan(model, "narrow groups") == 3);
  checkAgainstInterpreter(model, cpuTargets(),
                          {{{"n", 2}, {"h", 4}, {"v", 35}},
                           {{"n", 1}, {"h", 1}, {"v", 1}},
                           {{"n", 0}, {"h", 3}, {"v", 3}}});
}

TEST_CASE("a NaN stays within its narrow group") {
  const Model model = parseModel(R"(
    g (float[1,12,3,3] x, float[12,4,3,3] w) => (y) { y = Conv<pads=[1,1,1,1], group=3>(x, w) })");
  Tensors inputs = seededInputs(model);
  inputs[0].set(5 * 9, cast(DType::Float32, std::nan("")).scalar());
  checkOnInputs(model, cpuTargets(), {inputs});
}

TEST_CASE("taps that fall into a wide padding are left out") {
  const Model model = parseModel(R"(
    g (float[2,96,7,9] x, float[70,96,3,3] w, float[70] wb, float[1,96,h,v] open,
       float[64,96,3,3] wo) => (y, far, strided, free) {
      c = Conv<pads=[6,7,6,7], dilations=[6,7]>(x, w, wb)  y = Relu(c)
      far = Conv<pads=[9,9,9,9], dilations=[9,9]>(x, w)
      strided = Conv<pads=[7,5,7,5], dilations=[7,5], strides=[1,2]>(x, w)
      free = Conv<pads=[24,24,24,24], dilations=[24,24]>(open, wo) })");
  CHECK(countInPlan(model, "= conv_tap") >= 9 + 1 + 3 + 9);
  CHECK(countInPlan(model, ".padded") == 0);
  checkAgainstInterpreter(model, cpuTargets(),
                          {{{"h", 26}, {"v", 25}}, {{"h", 2}, {"v", 49}}, {{"h", 1}, {"v", 1}}});
}

TEST_CASE("padding is multiplied if a weight is infinite") {
  const Model model = parseModel(R"(
    g (float[1,96,7,7] x, float[64,96,3,3] w) => (y) <float zero = {0}> {
      infinite = Div(w, zero)  y = Conv<pads=[9,9,9,9], dilations=[9,9]>(x, infinite) })");
  CHECK(countInPlan(model, "= conv_tap") == 0);
}

TEST_CASE("a ConvTranspose in phases equals one that adds overlapping windows") {
  const auto [attributes, filter] = GENERATE(table<std::string, std::string>({
      {"strides=[2,2], pads=[1,1,1,1]", "6,16,4,4"},
      {"strides=[2,2]", "6,17,2,2"},
      {"strides=[3,1], pads=[2,1,2,0], output_padding=[1,0]", "6,16,6,3"},
      {"strides=[2,4], pads=[0,3,1,2], group=2", "6,16,2,8"},
      {R"(strides=[2,2], auto_pad="SAME_LOWER")", "6,16,4,6"},
  }));
  // With a dynamic number of filters it takes the other form.
  const std::string open = "6,m" + filter.substr(filter.find(',', 2));
  const Model model = parseModel(fmt::format(R"(
    g (float[2,6,9,n] x, float[{1}] f, float[{2}] same) => (y, z) {{
      y = ConvTranspose<{0}>(x, f)  z = ConvTranspose<{0}>(x, same) }})",
                                             attributes, filter, open));
  CHECK(countIn(printedAfter(model, "fuse"), "convolution (") == 1);
  for (const int64_t width : {2, 5}) {
    Tensors inputs = seededInputs(model, {{"n", width}, {"m", 1}});
    for (Tensor &input : inputs) // Whole numbers add up exactly in any order.
      for (int64_t i = 0; i < input.size(); ++i)
        input.set(i, cast(DType::Float32, std::round(9 * input.realAt(i))).scalar());
    inputs[2] = inputs[1];
    const Tensors results = interpret(model.graph, inputs);
    CHECK(results[0].extents() == results[1].extents());
    CHECK(std::ranges::equal(elementsOf(results[0]), elementsOf(results[1])));
  }
}

TEST_CASE("what follows a ConvTranspose in phases is its epilogue") {
  const Model model = parseModel(R"(
    g (float[n,64,8,v] x, float[64,40,4,4] w, float[40] wb, float[40,17,2,2] w2) => (y) {
      c = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(x, w, wb)  r = Relu(c)
      d = ConvTranspose<strides=[2,2]>(r, w2)  y = Tanh(d) })");
  CHECK(countIn(printedAfter(model, "fuse"), "  kernel ") == 2);
  CHECK(countInPlan(model, "= winograd_in") == 1);
  checkAgainstInterpreter(model, allTargets(),
                          {{{"n", 1}, {"v", 5}}, {{"n", 2}, {"v", 1}}, {{"n", 0}, {"v", 2}}},
                          ofWinograd);
}

TEST_CASE("a quantized ConvTranspose in phases sums integers") {
  const Model model = parseModel(R"(
    g (uint8[1,8,4,5] x, int8[8,16,4,4] w) => (y) <float s = {0.5}, uint8 zero = {3}> {
      image = DequantizeLinear(x, s, zero)  filter = DequantizeLinear(w, s)
      y = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(image, filter) })");
  CHECK(countInPlan(model, "= int8_conv") == 1);
  checkAgainstInterpreter(model, allTargets());
}
