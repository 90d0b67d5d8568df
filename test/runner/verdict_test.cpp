#include "interpreter/interpreter.h"
#include "onnx/import/import.h"
#include "runner/checks.h"
#include "runner/verdict.h"

#include <cmath>

using namespace modelc;
using namespace modelc::test;

namespace {

template <class Element> Tensor channelsOf(Element element) {
  constexpr int64_t channels = 84, anchors = 100;
  Reals values;
  for (int64_t channel = 0; channel < channels; ++channel)
    for (int64_t anchor = 0; anchor < anchors; ++anchor)
      values.push_back(element(channel, 0.6 + (0.4 * std::sin(values.size()))));
  return floats({1, channels, anchors}, values);
}

/// Four channels of boxes, and then the scores.
Tensor detections(double scoreScale) {
  return channelsOf(
      [&](int64_t channel, double x) { return x * (channel < 4 ? 1000 : scoreScale); });
}

/// Compares `actual` with the interpreter's first output, as `verify --model` does.
Verdict verdictOn(std::string_view text, const Tensor &input,
                  const std::function<Tensor(const Tensor &)> &actualFrom) {
  const TemporaryDirectory folder;
  writeFile(folder / "m.onnxtxt", text);
  const Graph model = importModel(folder / "m.onnxtxt", {});
  const std::vector<Tensor> inputs{input}, expected = interpret(model, inputs);
  const std::vector<Tensor> actual{actualFrom(expected[0])};
  Verdict verdict = judge(actual[0], expected[0], {});
  REQUIRE_FALSE(verdict.matches);
  allowForRounding({&verdict, 1}, model, inputs, actual, expected, "fp32");
  return verdict;
}

constexpr std::string_view variance = R"(g (float[256] x) => (y) {
  mean = ReduceMean(x)  squares = Mul(x, x)  meanSquare = ReduceMean(squares)
  squaredMean = Mul(mean, mean)  y = Sub(meanSquare, squaredMean) })";

Tensor valuesAround(double mean) {
  Reals values(256);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = mean + std::sin(i);
  return floats({256}, values);
}

auto scaledBy(double factor) {
  return [=](const Tensor &tensor) { return floats({1}, {tensor.realAt(0) * factor}); };
}

} // namespace

TEST_CASE("large channels do not hide that the others are wrong") {
  const Tolerance loose{.relativeL2 = 1e-2};
  REQUIRE(compare(detections(0), detections(1), loose).matches);
  const Verdict lost = judge(detections(0), detections(1), loose);
  CHECK_FALSE(lost.matches);
  CHECK_THAT(lost.summary,
             ContainsSubstring("80 of the 84 slices along axis 1") && ContainsSubstring("index 4"));
  CHECK_FALSE(judge(detections(1), detections(0), loose).matches);
  CHECK_FALSE(judge(detections(2), detections(1), loose).matches);

  const auto warns = [](const Verdict &verdict) {
    return verdict.matches && verdict.warnings.size() == 1;
  };
  CHECK(warns(judge(detections(0), detections(1), {.precision = "fp16"})));
  CHECK(warns(judge(detections(0), detections(1e-5), loose)));
  const Tensor oneLost = channelsOf(
      [](int64_t channel, double x) { return channel == 9 ? 0 : x * (channel < 4 ? 1000 : 1); });
  CHECK(warns(judge(oneLost, detections(1), loose)));
}

TEST_CASE("channels that only rounding has moved pass without a warning") {
  const auto passes = [](const Tensor &actual, const Tensor &expected) {
    const Verdict verdict = judge(actual, expected, {.relativeL2 = 1e-2});
    return verdict.matches && verdict.warnings.empty();
  };
  CHECK(passes(detections(1.05), detections(1)));
  // What cancels to zero, and what underflows.
  CHECK(passes(detections(1e-4), detections(-1e-4)));
  CHECK(passes(detections(0), detections(1e-9)));
  CHECK(passes(floats({3}, {1000, 0, 0}), floats({3}, {1000, 1, 1})));
  CHECK(passes(floats({0, 20}, {}), floats({0, 20}, {})));
}

TEST_CASE("an error passes only as far as the model's sensitivity to rounding explains it") {
  const Verdict explained = verdictOn(variance, valuesAround(30), scaledBy(1.001));
  CHECK(explained.matches);
  CHECK_THAT(explained.warnings.at(0), ContainsSubstring("rounding alone"));
  CHECK_FALSE(verdictOn(variance, valuesAround(30), scaledBy(1.08)).matches);
  CHECK_FALSE(verdictOn(variance, valuesAround(30), scaledBy(NAN)).matches);
  CHECK_FALSE(verdictOn(variance, valuesAround(0), scaledBy(1.001)).matches);

  const Verdict hopeless = verdictOn(variance, valuesAround(300.1), scaledBy(1.5));
  CHECK_FALSE(hopeless.matches);
  CHECK_THAT(hopeless.warnings.at(0), ContainsSubstring("a right library may fail too"));
}
