// What is built, checked and timed of real models.
#include "models/model_writer.h"
#include "models/targets.h"
#include "tune/library_testbed.h"

#include <catch2/matchers/catch_matchers_string.hpp>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

struct Tried {
  explicit Tried(const std::string &text, const ImportOptions &options = {},
                 InputSource inputs = {})
      : testbed(importModelText(text, options), compileOptions(), 1, std::move(inputs), {}),
        choices(testbed.buildBaseline({})) {}

  CompileOptions compileOptions() {
    CompileOptions options = nativeCpu().options;
    options.onWarning = [this](const Error &warning) { warnings += warning.what(); };
    return options;
  }

  /// Those whose baseline's schedule starts so.
  std::vector<KernelChoice> choicesOf(std::string_view schedule) const {
    std::vector<KernelChoice> found = choices;
    std::erase_if(found,
                  [&](const KernelChoice &one) { return !one.schedule.starts_with(schedule); });
    return found;
  }

  std::string warnings;
  LibraryTestbed testbed;
  std::vector<KernelChoice> choices;
};

} // namespace

TEST_CASE("a preparation's time counts for its kernel, and like kernels add up") {
  Tried tried(R"(
    g (float[2,64,64] x, float[2,64,64] a, float[2,64,64] b) => (y) {
      t = MatMul(x, a)  y = MatMul(t, b) })");
  const KernelChoice product = tried.choicesOf("gemm").at(0),
                     packing = tried.choicesOf("points").at(0);
  CHECK(product.description == "MatMul: float32[2,64,64] to float32[2,64,64]");
  CHECK(product.calls == std::set<size_t>{0, 1, 2, 3});
  CHECK(packing.calls == std::set<size_t>{0, 2});
  const ChoiceTimes times = tried.testbed.timeChoices(Testbed::Side::Baseline);
  CHECK(times.at(product.key) > times.at(packing.key));
}

TEST_CASE("only the schedules that run at the typical size are tuned") {
  const std::string text = "g (float[n,64] x, float[64,48] w) => (y) { y = MatMul(x, w) }";
  const Tried many(text, {.typicalValues = {{"n", 50}}});
  CHECK(many.choicesOf("gemm").size() == 1);
  CHECK(many.warnings.empty());

  const Tried assumed(text);
  CHECK(assumed.choicesOf("gemm").empty());
  CHECK_THAT(assumed.warnings, ContainsSubstring("n=1") && ContainsSubstring("--typical"));
}

TEST_CASE("a rival whose results differ is refused") {
  // How the terms are grouped decides which of the ones are lost beside the large numbers.
  Tensor terms(DType::Float32, {1, 256});
  for (int64_t i = 0; i < terms.size(); ++i)
    terms.set(i, Scalar::ofReal(i == 0 ? 1e9 : i == 255 ? -1e9 : 31));
  Tried tried("g (float[1,256] x) => (y) <int64[1] last = {1}> { y = ReduceSum(x, last) }", {},
              [&](auto) { return std::vector{terms}; });
  const KernelChoice sum = tried.choicesOf("rows").at(0);
  CHECK(tried.testbed.buildRival({{sum.key, sum.schedule}}) == std::nullopt);
  CHECK_THAT(tried.testbed.buildRival({{sum.key, sum.candidates.at(1).config}}).value_or(""),
             ContainsSubstring("it changes 'y'"));
}

TEST_CASE("a state is filled to its typical length, and what follows from it is worked out") {
  Tried tried(R"(
    g (float[1,n,64] x, float[1,past,64] cache, float[1,total,1] mask) => (y, next) {
      next = Concat<axis=1>(cache, x)  masked = Mul(next, mask)  y = Softmax(masked) })",
              {.typicalValues = {{"n", 3}, {"past", 40}}, .states = {{"cache", "next"}}});
  CHECK(tried.warnings.empty());
  const KernelChoice softmax = tried.choicesOf("rows").at(0);
  CHECK(tried.testbed.buildRival({{softmax.key, softmax.candidates.at(1).config}}) == std::nullopt);
  // Without being taken back, the state would outgrow the mask.
  CHECK(tried.testbed.timeChoices(Testbed::Side::Rival).contains(softmax.key));
}

TEST_CASE("a loop's kernels are timed, and those of a branch that is not taken are not") {
  Tensor isTaken(DType::Bool, {});
  isTaken.set(0, Scalar::ofInteger(0));
  Tensor x(DType::Float32, {8, 64});
  std::ranges::fill(x.mutableBytes(), std::byte{0});
  Tried tried(R"(
    g (float[8,64] x, bool c) => (y, z) <int64 trips = {2000}, bool go = {1}> {
      y = If(c) <then_branch = a () => (float[8,64] p) { p = Softmax(x) },
                 else_branch = b () => (float[8,64] q) { q = Neg(x) }>
      z = Loop(trips, go, x) <body = body (int64 i, bool on, float[8,64] s) => (bool still,
                                           float[8,64] t) { still = Identity(on)  t = Tanh(s) }> })",
              {}, [&](auto) { return std::vector{x, isTaken}; });
  const ChoiceTimes times = tried.testbed.timeChoices(Testbed::Side::Baseline);
  std::set<std::string> timed;
  for (const KernelChoice &choice : tried.choices)
    if (times.contains(choice.key))
      timed.insert(choice.description);
  const auto isTimed = [&](std::string_view op) {
    return std::ranges::any_of(timed, [&](const std::string &one) { return one.contains(op); });
  };
  CHECK(tried.choicesOf("rows").size() == 1);
  CHECK(isTimed("Tanh"));
  CHECK(isTimed("Neg"));
  CHECK_FALSE(isTimed("Softmax"));
}
