// The CPU's kernels have enough tasks for a machine of many cores.
#include "models/model_writer.h"
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;

TEST_CASE("the layers of typical networks have a task for each of 16 cores") {
  const std::string layer = GENERATE(
      "Conv<pads=[3,3,3,3], strides=[2,2]>(float[1,3,224,224], const float[64,3,7,7])",
      "Conv<pads=[1,1,1,1]>(float[1,64,56,56], const float[64,64,3,3])",
      "Conv(float[1,256,56,56], const float[64,256,1,1])",
      "Conv<pads=[1,1,1,1], group=96>(float[1,96,56,56], const float[96,1,3,3])",
      "MaxPool<kernel_shape=[3,3], strides=[2,2]>(float[1,64,112,112])",
      "GlobalAveragePool(float[1,32,112,112])", "GlobalAveragePool(float[1,3,512,512])",
      "ReduceMean(float[12544,32], int64[1] {0})", "ReduceMean(float[3136,144], int64[1] {0})",
      "ReduceMean(float[512,1024], int64[1] {0})", "ReduceMax(float[1000003])",
      "MatMul(float[128,768], const float[768,768])",
      "MatMul(float[1,2048], const float[2048,4096])",
      "LayerNormalization(float[128,768], const float[768])", "Softmax(float[12,128,128])",
      "Transpose<perm=[0,2,3,1]>(float[1,64,112,112])", "Tanh(float[128,3072])");
  // A few microseconds' work is not worth sharing out.
  constexpr int64_t fewestBytes = 256 << 10;
  for (const TestTarget &target : cpuTargets()) {
    const nlohmann::json plan = planOf(independent({layer}), target);
    for (const nlohmann::json &kernel : plan["kernels"]) {
      CAPTURE(layer, target.name, kernel["variants"].dump());
      CHECK((kernel["bytes"] < fewestBytes || kernel["variants"].back()["tasks"] >= 16));
    }
  }
}

TEST_CASE("a reduction that is split among tasks is right, and the same on any number of threads") {
  const Model model = independent({
      "ReduceMean(float[12544,32], int64[1] {0})",
      "ReduceSumSquare(float[10007,35], int64[1] {0})",
      "ReduceMax(float[300007])",
      "ReduceMin(int32[2,200003], int64[1] {1})",
      "ReduceSum(int64[400000])",
      "ReduceL2(float16[n,160000], int64[1] {1})",
      "ReduceL1(float[7,3,50000], int64[2] {0,2})",
  });
  CHECK(kernelOps(model, avx2Cpu()).size() ==
        2 * kernelOps(model, avx2Cpu().without("split-reductions")).size());
  checkAgainstInterpreter(model, cpuTargets(), {{{"n", 0}}, {{"n", 2}}});

  const Executable executable(model, nativeCpu());
  const Tensors inputs = seededInputs(model, {{"n", 1}});
  CHECK(haveSameBits(executable.run(inputs, 1), executable.run(inputs, 19)));
}

TEST_CASE("a reduction stays whole if it is short, has tasks enough, or is ordered") {
  const Model model = independent({
      "ReduceMean(float[49,128], int64[1] {0})",
      "ReduceSum(float[64,100000], int64[1] {1})",
      "ReduceSum(float[n])",
      "ArgMax(float[400000])",
      "Softmax(float[1,400000])",
  });
  CHECK(kernelOps(model, avx2Cpu()) == kernelOps(model, avx2Cpu().without("split-reductions")));
}
