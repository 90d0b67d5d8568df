// How work is shared out on the GPU.
#include "cuda/gpu_limits.h"
#include "interpreter/interpreter.h"
#include "models/model_writer.h"
#include "targets/cuda/launches.h"

#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;
using Json = nlohmann::json;

namespace {

Json lastKernel(const Model &model, const TestTarget &target = simulatedCuda()) {
  return planOf(model, target)["kernels"].back();
}

bool isNamed(const Json &variant, std::string_view prefix) {
  return variant["function"].get<std::string>().starts_with(prefix);
}

} // namespace

TEST_CASE("a deep product with few results is split, and gives the same bits in any order") {
  const Model model = parseModel(R"(
    g (float[49,2304] x, float[2304,512] w, float[512] wb) => (y) {
      t = MatMul(x, w)  u = Add(t, wb)  y = Relu(u) })");
  for (const TestTarget &target : {simulatedCuda(), simulatedCuda().in(Precision::Tf32)}) {
    const Json variant = lastKernel(model, target)["variants"][0];
    CHECK(variant["splits"] > 1);
    CHECK(variant["tasks"] >= 64);
  }
  checkAgainstInterpreter(model, {simulatedCuda()});
}

TEST_CASE("tiles follow the size of the GPU") {
  const Model model = independent({"MatMul(float[640,512], const float[512,1024])"});
  const auto blocksOn = [&](const char *architecture) {
    TestTarget target = simulatedCuda().in(Precision::Fp16);
    target.options.nvcc.architectures = {architecture};
    return lastKernel(model, target)["variants"][0]["tasks"].get<int>();
  };
  CHECK(blocksOn("sm_120") > blocksOn("sm_75"));
}

TEST_CASE("a dynamic row count has a variant for one row") {
  const Json variants =
      lastKernel(independent({"MatMul(float[m,64], const float[64,64])"}))["variants"];
  CHECK(isNamed(variants.front(), "gemv"));
  CHECK(isNamed(variants.back(), "matmul"));
}

TEST_CASE("the products of BERT fill the GPU at every length") {
  const Model model = independent({"MatMul(float[n,768], const float[768,768])",
                                   "MatMul(float[n,3072], const float[3072,768])"});
  for (const Precision precision : {Precision::Fp32, Precision::Fp16})
    for (const int64_t n : {128, 257, 513})
      for (const SeenLaunch &launch : launchesOf(model, hopper(precision), {{"n", n}}))
        CHECK((launch.blocks >= 100 || !launch.kernel->name.starts_with("matmul")));
}

TEST_CASE("each range of rows is right at both its ends") {
  const Model model = independent({"MatMul(float[n,1024], const float[1024,72])"});
  std::vector<DimensionValues> sizes;
  for (const int64_t n : {3, 4, 127, 128, 256, 257, 512, 513, 2049})
    sizes.push_back({{"n", n}});
  checkAgainstInterpreter(model, {simulatedCuda().in(Precision::Fp16)}, sizes,
                          {.relativeL2 = 0x1p-10});
}

TEST_CASE("a deep pipeline takes as much shared memory as every GPU that runs it has") {
  const Model model = independent({"MatMul(float16[128,1024], const float16[1024,1536])"});
  TestTarget target = hopper();
  const int64_t bytes = launchesOf(model, target).back().kernel->dynamicSharedBytes();
  CHECK(bytes > 64 << 10);
  const Executable executable(model, target, {.architecture = "sm_120"});
  CHECK(compare(executable.run(seededInputs(model))[0],
                interpret(model.graph, seededInputs(model))[0])
            .matches);
  target.options.nvcc.architectures.emplace_back("sm_75");
  CHECK(launchesOf(model, target).back().kernel->dynamicSharedBytes() <= 64 << 10);
}

TEST_CASE("the GPU's tensors start at multiples of 256 bytes") {
  const Json plan = planOf(parseModel(R"(
    g (float[5,3] x, float[3,7] w1, float[7,3] w2) => (y) {
      t = MatMul(x, w1)  p = Softmax(t)  y = MatMul(p, w2) })"),
                           simulatedCuda());
  for (const Json &tensor : plan["tensors"])
    CHECK(tensor["offset"].get<int64_t>() % 256 == 0);
}

TEST_CASE("products that share their rows are one kernel") {
  const Model model = parseModel(R"(
    g (float[20,32] x, float[32,16] w1, float[32,24] w2, float[32,8] w3) => (a, b, c) {
      t = MatMul(x, w1)  a = Relu(t)  u = MatMul(x, w2)  b = Transpose(u)  c = MatMul(x, w3) })");
  CHECK(kernelOps(model).size() == 1);
  CHECK(kernelOps(model, simulatedCuda().without("merge-products")).size() == 3);
  checkAgainstInterpreter(model, {simulatedCuda()});
}

TEST_CASE("a product whose epilogue needs its sibling's result is not merged with it") {
  const Model model = parseModel(R"(
    g (float[20,32] x, float[32,16] w1, float[32,16] w2) => (y) {
      t = MatMul(x, w1)  p = Softmax(t)  u = MatMul(x, w2)  y = Mul(u, p) })");
  checkAgainstInterpreter(model, {simulatedCuda()});
}

TEST_CASE("an embedding and its normalization share each row among threads") {
  const Model model = parseModel(R"(
    g (int64[b,n] ids, int64[b,n] kinds, float[2,64] w1, float[2,64] w2, float[64] wscale,
       float[64,64] w3) => (y) {
      e1 = Gather(w1, ids)  e2 = Gather(w2, kinds)  e = Add(e1, e2)
      t = LayerNormalization(e, wscale)  y = MatMul(t, w3) })");
  const Json plan = planOf(model, simulatedCuda());
  CHECK(isNamed(plan["kernels"][0]["variants"][0], "rows"));
  for (const Json &tensor : plan["tensors"])
    CHECK(!tensor.contains("axis_order"));
}

TEST_CASE("pointwise work, rows, windows and transposes are coalesced") {
  const Model model = parseModel(R"(
    g (float[96,160] x, float[96,160] r, float[160] wscale, float[1,16,16,32] image, float[32,1,3,3] w)
      => (sum, normal, turned, blurred) {
      sum = Add(x, wscale)
      t = Sub(x, r)  normal = LayerNormalization(t, wscale)
      turned = Transpose(r)
      i = Transpose<perm=[0,3,1,2]>(image)  d = Conv<group=32, pads=[1,1,1,1]>(i, w)
      blurred = Transpose<perm=[0,2,3,1]>(d) })");
  checkAgainstInterpreter(model, {simulatedCuda()});
  const Executable executable(model, simulatedCuda(), {.tracesAccesses = true});
  executable.run(seededInputs(model));
  const cuda::AccessReports reports = executable.gpu().accessReports();
  CHECK(reports.size() == 4);
  for (const auto &[kernel, report] : reports) {
    CAPTURE(kernel);
    CHECK(report.loads.share() == 1);
    CHECK(report.stores.share() == 1);
    CHECK(report.worstBankConflict == 1);
  }
}

TEST_CASE("transposes with tails, of each element size") {
  checkAgainstInterpreter(independent({"Transpose(float[33,70])", "Transpose(double[9,40])",
                                       "Transpose<perm=[0,2,1]>(float16[3,35,17])",
                                       "Transpose<perm=[2,1,0]>(uint8[37,2,n])"}),
                          {simulatedCuda()}, {{{"n", 1}}, {{"n", 45}}, {{"n", 0}}});
}

TEST_CASE("occupancy is limited by warps, registers, shared memory or blocks") {
  CHECK(cuda::occupancyOf(80, 256, 32, 0) == 1);
  CHECK(cuda::occupancyOf(80, 256, 128, 0) == 0.25);
  CHECK(cuda::occupancyOf(80, 128, 32, 48 << 10) == 3 * 4 / 64.0);
  CHECK(cuda::occupancyOf(80, 32, 16, 0) == 0.5);
}
