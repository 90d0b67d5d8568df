#include "models/targets.h"
#include "plan/report/graph_text.h"

#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;
using Json = nlohmann::json;

namespace {

/// Halves x until it is small.
Model whileLoop() {
  return parseModel(R"(
    g (float[4] x) => (y) <bool go = {1}, float half = {0.5}> {
      [halving] y = Loop("", go, x) <body = b (int64 i, bool c, float[4] v) => (more, next) {
        next = Mul(v, half)  top = ReduceMax<keepdims = 0>(next)  more = Greater(top, half) }> })");
}

TestTarget forbiddingWaits(TestTarget target) {
  target.options.forbidsHostWaits = true;
  return target;
}

} // namespace

TEST_CASE("a loop that waits for the host is a note, and no warning") {
  TestTarget target = simulatedCuda();
  std::vector<std::string> notes;
  target.options.onNote = [&](std::string_view note) { notes.emplace_back(note); };
  target.options.onWarning = [](const Error &warning) { FAIL(warning.what()); };
  const Json plan = planOf(whileLoop(), target);

  const std::string wait = "node 'halving' (Loop) needs a size or a condition that the GPU "
                           "computes, on every trip of a loop";
  CHECK(notes == std::vector{"a run waits for the host at 1 point: " + wait});
  CHECK_THAT(describeGraphJson(plan.dump()), ContainsSubstring("wait: " + wait));
  CHECK_THROWS_WITH(planOf(whileLoop(), forbiddingWaits(target)),
                    ContainsSubstring("--no-host-waits"));
  CHECK(planOf(whileLoop(), forbiddingWaits(nativeCpu()))["host_waits"].empty());
}

TEST_CASE("a node on the CPU waits only for what the GPU computes") {
  const Model model = parseModel(R"(
    g (float[64,64] x, float[64,64] w) => (y) {
      [first] a = Erf(x)  b = MatMul(a, w)  [middle] c = Erf(b)  y = MatMul(c, w) })");
  CHECK(planOf(model, forbiddingWaits(simulatedCuda().placing("first", "cpu")))["host_waits"]
            .empty());
  CHECK(planOf(model, simulatedCuda().placing("middle", "cpu"))["host_waits"] == Json::parse(R"([
    {"node": "middle", "op": "Erf", "text": "runs on the CPU, on what the GPU computes",
     "repeats": false}])"));
}

TEST_CASE("a loop whose trips follow from the dimensions does not wait") {
  const Model model = parseModel(R"(
    g (float[n,1,4] x, float[1,12,4] w, float[1,12,3] wr) => (y) { y = LSTM<hidden_size = 3>(x, w, wr) })");
  CHECK(planOf(model, forbiddingWaits(simulatedCuda()))["host_waits"].empty());
}

TEST_CASE("a size that comes from the data is a wait, but handing over the outputs is not") {
  const Model model = parseModel("g (float[64] x) => (y) { [find] y = NonZero(x) }");
  const Json waits = planOf(model, simulatedCuda())["host_waits"];
  REQUIRE(waits.size() == 1);
  CHECK(waits[0]["node"] == "find");
}
