// Winograd's method in integers must give the very sums of the direct method.
#include "models/random_bytes.h"
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;

namespace {

/// Takes the cheapest candidate of that size and order, wherever there is one.
TestTarget preferring(TestTarget target, int points, const std::string &streamed) {
  target.options.tuning = [=](const std::string &, const Candidates<std::string> &candidates) {
    std::optional<size_t> best;
    for (size_t i = 0; i < candidates.size(); ++i)
      if (candidates[i].config.starts_with(fmt::format("winograd of {} points", points)) &&
          candidates[i].config.ends_with(streamed) &&
          (!best || candidates[i].cost < candidates[*best].cost))
        best = i;
    return best;
  };
  return target;
}

} // namespace

TEST_CASE("integer Winograd is exact with any image, padding, zero points and groups") {
  const Model model = quantizedModel(R"(
    g (uint8[n,19,h,9] x, int8[1,32,7,11] z, uint8 zero, int8[21,19,3,3] w, uint8[32,16,2,2] wg, uint8[32] wzeros)
      => (ragged, grouped) {
      ragged = ConvInteger<pads=[1,2,1,0]>(x, w, zero)
      grouped = ConvInteger<group=2, dilations=[2,3], pads=[0,1,1,0]>(z, wg, "", wzeros) })");
  const int points = GENERATE(4, 5, 6);
  const std::string streamed = GENERATE("rows", "panels");
  Targets machines{cpuTargets()[0], cpuTargets()[1], cpuTargets()[1]};
  machines[0].options.cpu = "baseline,native"; // Panels that levels share have another layout.
  const TestTarget target = preferring(machines[6 - points], points, streamed);
  CHECK(std::ranges::count(kernelKinds(model, target), "int8_winograd") == 2);
  checkOnBytes(model, {target},
               {{{"n", 2}, {"h", 30}}, {{"n", 1}, {"h", 1}}, {{"n", 0}, {"h", 4}}});
}

TEST_CASE("integer Winograd takes only tiles that leave enough bits for the largest sum") {
  // The sums are -255 * 128 * 9 for each channel. 6 points leave 25 bits, and 5 leave 27.
  const auto [channels, points] = GENERATE(table<int64_t, int>({{114, 6}, {115, 5}, {457, 4}}));
  const auto filled = [](DType type, const Extents &extents, int64_t value) {
    return Tensor::ofIntegers(type, extents, std::vector<int64_t>(elementCount(extents), value));
  };
  ImportOptions options;
  options.constants.emplace("w", filled(DType::Int8, {16, channels, 3, 3}, INT8_MIN));
  const Model model = parseModel(
      fmt::format("g (uint8[1,{0},6,6] x, int8[16,{0},3,3] w) => (y) {{ y = ConvInteger(x, w) }}",
                  channels),
      options);
  const auto takes = [&](int some) {
    return printedAfter(model, "plan", preferring(cpuTargets()[1], some, "panels"))
        .contains(fmt::format("winograd of {} points", some));
  };
  CHECK(takes(points));
  CHECK(!takes(points + 1));
  checkOnInputs(model, {preferring(cpuTargets()[1], points, "panels")},
                {{filled(DType::UInt8, {1, channels, 6, 6}, UINT8_MAX)}});
}

TEST_CASE("only a CPU that widens bytes takes integer Winograd, and its weights stay bytes") {
  const Model model = quantizedModel(R"(
    g (uint8[1,64,14,14] x, int8[64,64,3,3] w) => (y)
    <float one = {1}, float s = {2048}, uint8 z = {7}, int8 none = {0}> {
      y = QLinearConv<pads=[1,1,1,1]>(x, one, z, w, one, none, s, z) })");
  const TestTarget avx2 = cpuTargets()[1], vnni = cpuTargets()[2];
  CHECK(kernelKinds(model, avx2).back() == "int8_winograd");
  CHECK(kernelKinds(model, vnni).back() == "int8_conv");
  const Targets targets = concat({avx2}, portableTargets());
  for (const TestTarget &target : targets)
    CHECK(planOf(model, target)["memory"]["weights_bytes"] < 1.1 * 64 * 64 * 9);
  checkOnBytes(model, targets);
}
