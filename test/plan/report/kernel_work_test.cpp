#include "models/targets.h"
#include "plan/report/kernel_work.h"
#include "plan/report/main_operator.h"

#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;

namespace {

/// Of the last kernel that runs.
KernelWork workOf(const std::string &text, const TestTarget &target = nativeCpu(),
                  const DimensionValues &dimensions = {}) {
  std::vector<KernelWork> all = workOfKernels(planOf(parseModel(text), target), dimensions, {});
  std::erase_if(all, [](const KernelWork &work) { return !work.runs; });
  return all.back();
}

const std::string matMul = "g (float[n,256] x, float[256,128] w) => (y) { y = MatMul(x, w) }";

} // namespace

TEST_CASE("a product's work is known at the dimensions given") {
  const KernelWork work = workOf(matMul, nativeCpu(), {{"n", 64}});
  CHECK(work.flops == 2 * 64 * 256 * 128);
  CHECK(work.weightBytes == 4 * 256 * 128);
  CHECK(work.bytes == work.weightBytes + (4 * 64 * (256 + 128)));
  CHECK((work.isProduct && work.arithmetic == "fp32" && !work.touchesOnlyPart && !work.isOnGpu));
  CHECK(!workOf(matMul).flops);
}

TEST_CASE("a product's arithmetic is that of the variant that runs") {
  const TestTarget halves = simulatedCuda().in(Precision::Fp16);
  CHECK(workOf(matMul, halves, {{"n", 512}}).arithmetic == "fp16");
  CHECK(workOf(matMul, halves, {{"n", 1}}).arithmetic != "fp16");
  CHECK(workOf(matMul, simulatedCuda(), {{"n", 512}}).arithmetic == "fp32");

  const KernelWork integers =
      workOf("g (uint8[64,64] x, int8[64,64] w) => (y) { y = MatMulInteger(x, w) }");
  CHECK((integers.isProduct && integers.arithmetic.empty()));
  CHECK(!workOf("g (float[64] x) => (y) { y = Exp(x) }").isProduct);
}

TEST_CASE("a kernel that gathers or slices touches only part of its tensors") {
  CHECK(workOf("g (int64[n] i, float[1000,64] w) => (y) { y = Gather(w, i) }", nativeCpu())
            .touchesOnlyPart);
  CHECK(workOf(R"(g (float[100,64] x) => (y) <int64[1] from = {0}, int64[1] to = {10}> {
                    y = Slice(x, from, to) })")
            .touchesOnlyPart);
  CHECK(!workOf("g (int64[9000] i, float[16,8] w) => (y) { y = Gather(w, i) }").touchesOnlyPart);
  CHECK(!workOf("g (float[n,64] x, float[64] w) => (y) { t = Add(x, w)  y = Softmax(t) }")
             .touchesOnlyPart);
}

TEST_CASE("a kernel is named after the operator that does most of its work") {
  const auto mainOf = [](const std::vector<std::string> &ops) { return mainOperatorOf(ops); };
  CHECK(mainOf({"DequantizeLinear", "Add", "ConvTranspose", "Relu"}) == "ConvTranspose");
  CHECK(mainOf({"Gather", "Add", "LayerNormalization"}) == "LayerNormalization");
  CHECK(mainOf({"Reshape", "Transpose", "Mul", "Add"}) == "Mul");
  CHECK(mainOf({"Transpose", "MatMul", "Softmax", "MatMul"}) == "Attention");
}
