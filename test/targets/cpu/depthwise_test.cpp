// The CPU's methods for the blocks of mobile networks.
#include "models/model_writer.h"
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>

using namespace modelc;
using namespace modelc::test;

namespace {

bool isInPlan(const Model &model, std::string_view word, const TestTarget &target = avx2Cpu()) {
  return printedAfter(model, "plan", target).contains(word);
}

Model invertedResidual(std::string_view image, int channels, int taps, std::string_view window) {
  return parseModel(fmt::format(R"(
    g (float[{0}] x, float[{1},5,1,1] w1, float[{1}] wbias, float[{1},1,{2},{2}] w2) => (y) {{
      a = Conv(x, w1, wbias)  b = Relu(a)  c = Conv<group={1}, {3}>(b, w2)  y = Relu(c) }})",
                                image, channels, taps, window));
}

} // namespace

TEST_CASE("a convolution and the depthwise one after it are one kernel") {
  const auto [image, channels, taps, window] = GENERATE(table<std::string, int, int, std::string>({
      {"2,5,9,11", 35, 3, "pads=[1,1,1,1]"},
      {"1,5,150,41", 16, 3, "pads=[1,1,1,1], strides=[2,2]"},
      {"1,5,97,19", 3, 5, "pads=[6,0,1,3], dilations=[2,1]"},
      {"1,5,40,3", 70, 1, "pads=[9,1,9,1], strides=[3,1]"},
  }));
  const Model model = invertedResidual(image, channels, taps, window);
  CHECK(isInPlan(model, "chain"));
  CHECK(!isInPlan(model, "chain", avx2Cpu().without("chain-depthwise")));
  checkAgainstInterpreter(model, cpuTargets());
}

TEST_CASE("depthwise windows slide along rows of any dynamic length") {
  const std::string window = GENERATE("pads=[2,2,2,2]", "pads=[0,4,4,1], strides=[1,2]");
  const Model model = invertedResidual("n,5,h,w", 19, 5, window);
  const TestTarget apart = nativeCpu().without("chain-depthwise");
  CHECK(isInPlan(model, "chain"));
  CHECK(isInPlan(model, "windows", apart));
  std::vector<DimensionValues> sizes{{{"n", 0}, {"h", 4}, {"w", 4}},
                                     {{"n", 2}, {"h", 70}, {"w", 37}}};
  for (int64_t width = 1; width <= 30; ++width)
    sizes.push_back({{"n", 1}, {"h", 2}, {"w", width}});
  checkAgainstInterpreter(model, {nativeCpu(), apart}, sizes);
}

TEST_CASE("a result that is also needed elsewhere does not go into a chain") {
  const Model model = parseModel(R"(
    g (float[1,5,9,9] x, float[16,5,1,1] w1, float[16,1,3,3] w2) => (y) {
      a = Conv(x, w1)  b = Conv<group=16, pads=[1,1,1,1]>(a, w2)  y = Add(a, b) })");
  CHECK(!isInPlan(model, "chain"));
  checkAgainstInterpreter(model, {nativeCpu()});
}

TEST_CASE("a chain of 8-bit convolutions is exact") {
  const Model model = parseModel(R"(
    g (uint8[1,6,13,10] x, int8[21,6,3,3] w1, int8[21,1,3,3] w2, int32[21] wbias, uint8 z) => (y)
    <float one = {1}, float s = {0.25}, uint8 k = {200}, int8 none = {0}> {
      a = QLinearConv<strides=[2,1]>(x, one, k, w1, one, none, one, z)
      y = QLinearConv<group=21, pads=[1,1,1,1]>(a, one, z, w2, s, none, one, k, wbias) })");
  CHECK(isInPlan(model, "chain"));
  checkAgainstInterpreter(model, cpuTargets());
}

TEST_CASE(
    "the gates of a squeeze-and-excite block scale the weights that follow, if those are few") {
  const int filters = GENERATE(6, 90);
  const Model model = parseModel(fmt::format(R"(
    g (float[n,5,9,7] x, float[20,5,1,1] w1, float[20,20,1,1] w2, float[{},20,1,1] w3) => (y) {{
      image = Conv(x, w1)  mean = GlobalAveragePool(image)  c = Conv(mean, w2)  gate = Sigmoid(c)
      gated = Mul(gate, image)  y = Conv(gated, w3) }})",
                                             filters));
  CHECK(printedAfter(model, "gate-weights").contains("kernel gated") == (filters == 90));
  checkAgainstInterpreter(model, cpuTargets(), {{{"n", 1}}, {{"n", 3}}});
}
