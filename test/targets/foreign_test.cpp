// What only a WebAssembly module or a microcontroller does differently: 32-bit tables, and memory
// with no system to ask. The tests on the board are slow ones.
#include "interpreter/interpreter.h"
#include "models/foreign_library.h"
#include "models/targets.h"
#include "runner/compiled_model.h"

#include <ranges>

using namespace modelc;
using namespace modelc::test;

namespace {

using Sizes = std::vector<DimensionValues>;

Model bounded(const std::string &text, const std::map<std::string, Interval> &bounds) {
  ImportOptions options;
  options.dimensions = bounds;
  if (text.contains("past"))
    options.states = {{"past*", "next*"}};
  return parseModel(R"(<ir_version: 12, opset_import: ["" : 24, "ai.onnx.ml" : 3]>)" + text,
                    options);
}

/// Against the native library, since both then keep their states from run to run.
void checkRuns(const CompileOptions &options, const Model &model, const Sizes &sizes) {
  INFO(model.text);
  std::vector<Tensors> runs;
  for (const DimensionValues &dimensions : sizes)
    runs.push_back(seededInputs({.graph = {.inputs = inputPorts(model.graph)}}, dimensions));
  const Executable native(model, nativeCpu());
  CompiledModel reference(native.library());
  for (const auto &[inputs, outputs] :
       std::views::zip(runs, runForeign(model.graph, options, runs))) {
    for (const auto &[actual, expected] : std::views::zip(outputs, reference.run(inputs))) {
      const Comparison result = compare(actual, expected, {});
      INFO(result.summary);
      CHECK(result.matches);
    }
  }
}

void checkStates(const CompileOptions &options) {
  checkRuns(options,
            bounded(R"(g (float[b,16] x, float[b,16] past, float[16,16] w) => (y, next) {
      mixed = MatMul(past, w)  sum = Add(mixed, x)  next = Tanh(sum)  y = Neg(next) })",
                    {{"b", {1, 3}}}),
            {{{"b", 3}}, {{"b", 3}}, {{"b", 3}}});
  checkRuns(options,
            bounded(R"(g (float[1,2,n,8] x, float[1,2,p,8] past_k, float[1,2,p,8] past_v)
      => (y, next_k, next_v) { y, next_k, next_v = Attention<is_causal = 1>(x, x, x, "", past_k, past_v) })",
                    {{"n", {1, 9}}, {"p", {0, 20}}}),
            {{{"n", 9}}, {{"n", 1}}, {{"n", 1}}, {{"n", 9}}});
  checkRuns(options,
            bounded(R"(g (float[2,2,n,8] x, int64[2] at, float[2,2,12,8] past) => (y, next) {
      next = TensorScatter(past, x, at)  y = Neg(next) })",
                    {{"n", {1, 7}}}),
            {{{"n", 7}}, {{"n", 1}}});
}

void checkSizesFromData(const CompileOptions &options) {
  checkRuns(options,
            bounded(R"(g (float[n,5] x) => (some, all) {
      positive = Relu(x)  some = NonZero(positive)  every = Exp(x)  all = NonZero(every) })",
                    {{"n", {0, 40}}}),
            {{{"n", 2}}, {{"n", 40}}, {{"n", 0}}, {{"n", 39}}});
  checkRuns(options,
            bounded(R"(g (float[n,2,6] x, float[1,16,6] w, float[1,16,4] wr) => (y) {
      y = LSTM<hidden_size = 4>(x, w, wr) })",
                    {{"n", {1, 11}}}),
            {{{"n", 1}}, {{"n", 11}}});
}

/// Each makes the runtime's arrays longer.
void checkManyPorts(const CompileOptions &options) {
  std::string inputs, outputs, nodes;
  std::map<std::string, Interval> bounds;
  for (int i = 0; i < 40; ++i) {
    const char *comma = i == 0 ? "" : ",";
    inputs += fmt::format("{1}float[1,1,1,1,n{0}] x{0}, float[1,1,1,1,1] past{0}", i, comma);
    outputs += fmt::format("{1}y{0}, z{0}, next{0}", i, comma);
    nodes +=
        fmt::format("y{0} = Add(x{0}, past{0}) z{0} = NonZero(x{0}) next{0} = Cos(past{0}) ", i);
    bounds[fmt::format("n{}", i)] = {3, 4};
  }
  DimensionValues sizes;
  for (const std::string &name : bounds | std::views::keys)
    sizes[name] = 4;
  checkRuns(options,
            bounded(fmt::format("g ({}) => ({}) {{ {} }}", inputs, outputs, nodes), bounds),
            {sizes, sizes});
}

void checkTrees(const CompileOptions &options) {
  checkRuns(options,
            bounded(R"(g (float[n,2] x) => (y) {
      y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1, nodes_treeids = [0,0,0,0,0],
          nodes_nodeids = [0,1,2,3,4], nodes_featureids = [0,0,1,0,0], nodes_values = [0.1,0,-0.2,0,0],
          nodes_modes = ["BRANCH_LEQ","LEAF","BRANCH_LT","LEAF","LEAF"], nodes_truenodeids = [1,0,3,0,0],
          nodes_falsenodeids = [2,0,4,0,0], target_treeids = [0,0,0], target_nodeids = [1,3,4],
          target_ids = [0,0,0], target_weights = [1.0,2.0,3.0]>(x) })",
                    {{"n", {1, 200}}}),
            {{{"n", 1}}, {{"n", 200}}});
}

} // namespace

TEST_CASE("a WebAssembly module keeps states") { checkStates(forWasm()); }
TEST_CASE("a WebAssembly module takes sizes from the data") { checkSizesFromData(forWasm()); }
TEST_CASE("a WebAssembly module has many ports") { checkManyPorts(forWasm()); }
TEST_CASE("a WebAssembly module walks trees") { checkTrees(forWasm()); }

TEST_CASE("a microcontroller keeps states", "[.board]") { checkStates(forCortexM()); }
TEST_CASE("a microcontroller takes sizes from the data", "[.board]") {
  checkSizesFromData(forCortexM());
}
TEST_CASE("a microcontroller has many ports", "[.board]") { checkManyPorts(forCortexM()); }
TEST_CASE("a microcontroller's stack has room for libm's longest way", "[.board]") {
  const Model model = parseModel("g (double[1] x) => (y) { y = Tan(x) }");
  checkOnInputs(model, {{"cortex-m", forCortexM()}},
                {{Tensor::ofReals(DType::Float64, {1}, std::vector{1e300})}});
}
TEST_CASE("a microcontroller walks trees", "[.board]") { checkTrees(forCortexM()); }
