#include "plan/report/formula_value.h"
#include "runner/checks.h"
#include "runner/profile.h"
#include "runner/timing.h"

#include <numeric>

using namespace modelc;
using namespace modelc::test;

TEST_CASE("percentiles go by nearest rank") {
  Reals samples(200);
  std::iota(samples.rbegin(), samples.rend(), 1);
  const Timing timing = summarize(samples);
  CHECK(Reals{timing.minMs, timing.medianMs, timing.p90Ms, timing.p99Ms} ==
        Reals{1, 100, 180, 198});
  CHECK(summarize({7}).p99Ms == 7);
}

TEST_CASE("even with no time, there is a warm-up and several runs") {
  int calls = 0;
  CHECK(timeRuns([&] { ++calls; }, 0).runs == 5);
  CHECK(calls == 6);
}

TEST_CASE("formulas are evaluated at the run's dimensions") {
  const DimensionValues dimensions = {{"n", 7}, {"n2", 100}, {"past + 1", 3}};
  CHECK(evaluateFormula("2*n*((n + 3)/4) - 1", dimensions) == 27);
  CHECK(evaluateFormula("-1*n + n2%n + max(min(n, 5), 2)", dimensions) == 0);
  CHECK(evaluateFormula("4*past + 1", dimensions) == 12);
  CHECK(evaluateFormula("select((n == 1) | !(n2 <= n), 2, 3)", dimensions) == 2);
  CHECK(evaluateFormula("index(floor(float32(n) / 2 * 3))/4", dimensions) == 2);
  // In float64 the product is just under 29.
  CHECK(evaluateFormula("index(floor(float32(n2) * 0.29))", dimensions) == 29);
  for (const char *wrong : {"m", "n*", "(n", "n n", "n/0", ""})
    CHECK(evaluateFormula(wrong, dimensions) == std::nullopt);
}

TEST_CASE("a profile gives each kernel its time and its work") {
  CompiledModel model(program("lookup"), {.threads = 1});
  const std::vector<Tensor> inputs = {Tensor(DType::Float32, {100'000, 4}),
                                      Tensor(DType::Float32, {100'000}), longs({0})};
  const std::vector<KernelProfile> kernels =
      profileKernels(model, model.bind(inputs), dimensionsOf(model.library().inputs(), inputs),
                     0.05)
          .kernels;
  REQUIRE(kernels.size() == 2);
  const KernelProfile &scale = kernels[0];
  CHECK(scale.ops == std::vector<std::string>{"Mul", "Add"});
  CHECK(scale.calls == 1);
  CHECK(scale.milliseconds > kernels[1].milliseconds);
  CHECK(scale.work.flops == 800'000);
}
