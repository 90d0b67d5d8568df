#include "models/model_writer.h"
#include "models/targets.h"
#include "runtime/cuda/cublas.h"

#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;

namespace {

TestTarget withCublas() {
  TestTarget target = simulatedCuda();
  target.options.plugins = Plugins({.backends = {"cublas"}});
  return target;
}

} // namespace

TEST_CASE("cuBLAS takes the products, and cuda the rest, with no copies") {
  const Model model = parseModel(R"(
    g (float[5,8] x, float[8,6] w1, float[4,6] w2, float[4] wb) => (y) {
      t = MatMul(x, w1)  u = Relu(t)  y = Gemm<transB=1, alpha=0.5>(u, w2, wb) })");
  const nlohmann::json plan = planOf(model, withCublas());
  std::vector<std::string> backends;
  for (const nlohmann::json &partition : plan["partitions"])
    backends.push_back(partition["backend"]);
  CHECK(backends == std::vector<std::string>{"cublas", "cuda", "cublas"});
  CHECK(plan["copies"].empty());
  checkAgainstInterpreter(model, {withCublas()});
  checkAgainstInterpreter(model, {withCublas().in(Precision::Fp16)}, {{}}, {.relativeL2 = 2e-3});
}

TEST_CASE("cuBLAS gets every rank, broadcast, transposition and type") {
  const std::vector<std::string> calls{
      "MatMul(float[m,k], float[k,n])",
      "MatMul(float[3,m,k], float[k,n])",
      "MatMul(float[m,k], float[3,k,n])",
      "MatMul(float[2,1,m,k], float[3,k,n])",
      "MatMul(float[2,3,m,k], float[2,1,k,n])",
      "MatMul(float[2,3,m,k], float[1,3,k,n])",
      "MatMul(float[k], float[2,k,n])",
      "MatMul(float[2,m,k], float[k])",
      "MatMul(float[k], float[k])",
      "Gemm<transA=1,beta=2.0>(float[k,m], float[k,n], float[m,1])",
      "Gemm<transA=1,transB=1>(float[k,m], float[n,k])",
      "MatMul(double[m,7], const double[7,3])",
      "MatMul(float16[m,7], const float16[7,3])",
      "MatMul(bfloat16[m,7], const bfloat16[7,3])",
      "MatMul(int32[m,7], const int32[7,3])",
  };
  const Model model = independent(calls);
  const nlohmann::json plan = planOf(model, withCublas());
  size_t routines = 0;
  for (const nlohmann::json &kernel : plan["kernels"])
    routines += kernel["name"].get<std::string>().starts_with(runtime::cublasRoutineName);
  // All but the product of integers.
  CHECK(routines == calls.size() - 1);
  CHECK(plan["statistics"]["operators"]["cuda"] == nlohmann::json{{"MatMul", 1}});
  checkAgainstInterpreter(model, {withCublas()},
                          {{{"m", 4}, {"k", 5}, {"n", 6}},
                           {{"m", 1}, {"k", 1}, {"n", 1}},
                           {{"m", 0}, {"k", 3}, {"n", 2}},
                           {{"m", 2}, {"k", 0}, {"n", 3}}});
}
