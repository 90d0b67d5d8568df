// --precision=bf16 on the CPU. Instructions that this machine lacks are spelled out.
#include "interpreter/interpreter.h"
#include "models/model_writer.h"
#include "models/other_cpus.h"
#include "models/targets.h"

#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;

namespace {

/// Each operand is off by up to half a unit in its last place, and so then is a sum of products.
const Tolerance oneRounding{.relativeL2 = 0x1p-7};

TestTarget inBf16(const std::string &cpu) { return {cpu, scheduledFor(cpu, Precision::Bf16)}; }

Targets bf16Targets() { return {inBf16("znver4"), inBf16("neoverse-v1"), inBf16("x86-64-v3")}; }

} // namespace

TEST_CASE("bf16 products of awkward sizes, on the CPU") {
  checkAgainstInterpreter(independent({
                              "MatMul(float[32,128], const float[128,20])",
                              "MatMul(float[n,19], const float[19,37])",
                              "MatMul(float[2,7,n], float[2,n,33])",
                              "MatMul(float16[5,6], const float16[6,9])",
                              "Conv<pads=[1,1,1,1]>(float[1,3,9,8], const float[10,3,3,3])",
                              "Conv<group=2>(float[2,12,5,5], const float[8,6,1,1])",
                          }),
                          bf16Targets(), {{{"n", 13}}, {{"n", 1}}, {{"n", 6}}}, oneRounding);
}

TEST_CASE("bf16 attention over an odd or even number of keys, on the CPU") {
  const Model model = parseModel(R"(
    g (float[2,3,29,10] q, float[2,3,10,n] k, float[2,3,n,18] v) => (y) {
      s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v) })");
  CHECK(printedAfter(model, "plan", inBf16("znver4")).contains("attention"));
  checkAgainstInterpreter(model, bf16Targets(), {{{"n", 17}}, {{"n", 32}}, {{"n", 1}}},
                          oneRounding);
}

TEST_CASE("bf16 rounds both operands, or without the instruction only the weights") {
  ImportOptions options;
  const auto filled = [](const Extents &extents) {
    return Tensor::ofReals(DType::Float32, extents, std::vector(elementCount(extents), 1 + 0x1p-9));
  };
  options.constants.emplace("w", filled({4, 16}));
  const Model model =
      parseModel("g (float[3,4] x, float[4,16] w) => (y) { y = MatMul(x, w) }", options);
  const auto resultOn = [&](const TestTarget &target) {
    return Executable(model, target).run({filled({3, 4})})[0].realAt(0);
  };
  CHECK(resultOn(inBf16("znver4")) == 4);
  CHECK(resultOn(inBf16("neoverse-v1")) == 4);
  CHECK(resultOn(inBf16("x86-64-v3")) == 4 + 0x1p-7);
  TestTarget spared = inBf16("znver4");
  spared.options.keptInFp32 = {"op:MatMul"};
  CHECK(resultOn(spared) > 4 + 0x1p-7);
}

TEST_CASE("without an instruction for bf16, weights are still stored in it, and a note says so") {
  const Model model = independent({"MatMul(float[8,256], const float[256,192])"});
  for (TestTarget target : bf16Targets()) {
    std::string notes;
    target.options.onNote = [&](std::string_view note) { notes += note; };
    CHECK(planOf(model, target)["memory"]["weights_bytes"] == 256 * 192 * 2);
    CHECK(notes.contains("only stores weights") == (target.name == "x86-64-v3"));
  }
}
