#include "models/targets.h"

#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;
using Names = std::vector<std::string>;

namespace {

TestTarget withDnnl(TestTarget target = nativeCpu(), const Names &options = {}) {
  const llvmgen::TargetCpu cpu = cpuFor(target.options);
  target.options.plugins = Plugins({{"dnnl"}, options, cpu.triple, cpu.name});
  return target;
}

Names backendsOf(const Model &model, const TestTarget &target) {
  Names names;
  const nlohmann::json plan = planOf(model, target);
  for (const nlohmann::json &partition : plan["partitions"])
    names.push_back(partition["backend"]);
  return names;
}

} // namespace

TEST_CASE("oneDNN takes convolutions of every geometry") {
  const Model model = parseModel(R"(
    g (float[n,4,h,9] x, float[1,4,7,6] fixed, float[2,4,9] line, float[6,4,3,3] w, float[6] wb,
       float[6,2,2,3] wg, float[4,1,3,3] live, float[3,4,2] wl) => (a, b, c, d, e, f) {
      a = Conv<auto_pad="", pads=[1,0,2,1], strides=[2,3]>(x, w, wb)  b = Conv<group=2, dilations=[2,1]>(x, wg)
      c = Conv<group=4>(x, live)  d = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(fixed, w)
      e = Conv<auto_pad="SAME_LOWER", group=2>(fixed, wg)  f = Conv(line, wl) })");
  CHECK(backendsOf(model, withDnnl()) == Names{"dnnl"});
  checkAgainstInterpreter(model, {withDnnl()},
                          {{{"n", 2}, {"h", 8}}, {{"n", 1}, {"h", 3}}, {{"n", 0}, {"h", 3}}});
}

TEST_CASE("oneDNN takes products that broadcast, and leaves what it cannot do") {
  const Model model = parseModel(R"(
    g (float[2,n,5] x, float[3,1,5,n] k, float[n,5] m, float[5,7] w, float[7,5] wt, float[7] wb) => (a, b, c, d, e) {
      a = MatMul(x, w)  b = MatMul(x, k)  c = Gemm<transB=1>(m, wt, wb)  d = MatMul(k, x)
      e = Gemm<alpha=2.0>(m, w) })");
  CHECK(backendsOf(model, withDnnl()) == Names{"dnnl", "cpu"});
  checkAgainstInterpreter(model, {withDnnl()}, {{{"n", 4}}, {{"n", 1}}, {{"n", 0}}});
}

TEST_CASE("oneDNN, the GPU and the CPU work on one model") {
  const Model model = parseModel(R"(
    g (float[1,3,8,8] x, float[4,3,3,3] w) => (y) {
      r = Relu(x)  c = Conv(r, w)  y = MaxPool<kernel_shape=[2,2]>(c) })");
  const TestTarget target = withDnnl(simulatedCuda()).placing("op:MaxPool", "cpu");
  CHECK(backendsOf(model, target) == Names{"cuda", "dnnl", "cpu"});
  checkAgainstInterpreter(model, {target});
  CHECK(backendsOf(model, withDnnl(nativeCpu(), {"dnnl:min-weights=109"})) == Names{"cpu"});
}
