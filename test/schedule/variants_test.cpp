// A variant is a guarded list of launches.
#include "models/targets.h"

#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;
using Json = nlohmann::json;

namespace {

/// Tensor cores need `x` rounded to float16, whereas a GEMV reads it as it is.
Model unroundedProduct() {
  return parseModel("g (float[n,64] x, float[64,32] w) => (y) { y = MatMul(x, w) }",
                    {.dimensions = {{"n", {1, 100}}}});
}

TestTarget cudaInFp16() {
  return simulatedCuda().in(Precision::Fp16).without("fold-small-kernels");
}

} // namespace

TEST_CASE("the schedule prints each kernel, and then each variant's launches") {
  const Model model = parseModel("g (float[20] x) => (y) { y = Neg(x) }");
  CHECK("\n" + printedAfter(model, "schedule", avx2Cpu()) == R"(
kernel map_0
  input in0: float32[20]
  output out0: float32[20]
  parallel task < 1
    for vector_0 < 2
      out0[8*vector_0] = -(in0[8*vector_0 x8])
    out0[16] = -(in0[16 x8 if $0]) if $0 where $0 = pack(true, true, true, true, false, false, false, false)
steps
  y = map_0(x)  // points, 8 lanes
)");
}

TEST_CASE("an operand is prepared only in the variants that read it") {
  const std::string plan = printedAfter(unroundedProduct(), "plan", cudaInFp16());
  CHECK("\n" + plan.substr(0, plan.find("buffers")) == R"(
steps
  if n < 4 and aligned to 16
    y = gemv_0(x, y.weights)  // gemv
  else if n < 4
    y = gemv_1(x, y.weights)  // gemv
  else if aligned to 16
    y.packed = map_2(x)  // threads
    y = matmul_3(y.packed, y.weights)  // mma 32x64x64, 4 warps, 4 stages
  else
    y.packed = map_4(x)  // threads
    y = matmul_5(y.packed, y.weights)  // mma 32x64x64, 4 warps, 4 stages
)");
  checkAgainstInterpreter(unroundedProduct(), {cudaInFp16()},
                          {{{"n", 1}}, {{"n", 3}}, {{"n", 4}}, {{"n", 100}}}, {.relativeL2 = 2e-3});
}

TEST_CASE("each launch is an entry of the graph JSON, guarded if it may not run") {
  const Json kernels = planOf(unroundedProduct(), cudaInFp16())["kernels"];
  REQUIRE(kernels.size() == 2);
  const Json &rounding = kernels[0], &product = kernels[1];
  CHECK(rounding["outputs"] == Json{"y.packed"});
  for (const Json &variant : rounding["variants"])
    CHECK_FALSE(variant["guard"].is_null());
  CHECK(product["outputs"][0] == "y");
  CHECK(product["variants"].back()["guard"].is_null());
}

TEST_CASE("products of one input share the copy that only their tiled variants read") {
  // Their columns are not multiples of 8, so they stay three kernels.
  const Model model = parseModel(R"(
    g (float[n,64] x, float[64,12] w1, float[64,20] w2, float[64,12] w3) => (a, b, c) {
      a = MatMul(x, w1)  b = MatMul(x, w2)  c = MatMul(x, w3) })");
  const Json kernels = planOf(model, cudaInFp16())["kernels"];
  REQUIRE(kernels.size() == 4);
  for (size_t product = 1; product < 4; ++product)
    CHECK(std::ranges::contains(kernels[product]["inputs"], kernels[0]["outputs"][0]));
  checkAgainstInterpreter(model, {cudaInFp16()}, {{{"n", 3}}, {{"n", 4}}, {{"n", 300}}},
                          {.relativeL2 = 2e-3});
}
