// Each test breaks a sound plan in one way.
#include "driver/backends.h"
#include "models/targets.h"
#include "partition/assemble.h"
#include "plan/memory.h"
#include "plan/verifier.h"

#include <catch2/matchers/catch_matchers_string.hpp>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;

TEST_CASE("the verifier of plans names what was broken") {
  const Model model = parseModel(R"(
    g (float[9,9] x) => (y) { a = Softmax<axis=0>(x)  b = Softmax<axis=1>(a)  y = Softmax<axis=0>(b) })");
  const CompileOptions options;
  const Backends backends = backendsFor(options);
  Plan plan = assemblePlan(model.graph, partition(model.graph, backends, {}, Fallback::Allowed));
  planMemory(plan);
  REQUIRE(plan.steps.size() == 3);
  REQUIRE_NOTHROW(verify(plan));
  Call &middle = std::get<CallStep>(plan.steps[1].kind).call;
  const Buffer a{middle.fallback().inputs[0]}, b{middle.fallback().outputs[0]};

  std::string expected;
  SECTION("order") {
    std::swap(plan.steps[0], plan.steps[1]);
    expected = "'a' is read before it is written";
  }
  SECTION("overlap") {
    plan.locations.at(b).position = plan.locations.at(a).position + 4;
    expected = "'a' is read before it is written, or after it is overwritten";
  }
  SECTION("no location") {
    plan.locations.erase(b);
    expected = "'b' has no location";
  }
  SECTION("a guard on the last variant") {
    middle.variants.back().guard = symbol("n", {0, 9}) < 4;
    expected = "may not apply";
  }
  SECTION("arguments") {
    middle.fallback().inputs[0] = Value("small", DType::Float32, {3});
    expected = "do not fit its parameters";
  }
  CHECK_THAT(errorOf(ErrorKind::Internal, [&] { verify(plan); }), ContainsSubstring(expected));
}
