// Time, memory and code must grow no faster than the job.
#include "fusion/cost.h"
#include "ir/expr/typical.h"
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <set>

using namespace modelc;
using namespace modelc::test;

namespace {

/// `pattern` for each number below `count`. It may use the number, the next one, and one of 1..3.
std::string repeated(int count, std::string_view pattern, std::string_view separator = ", ") {
  std::vector<std::string> items(count);
  for (int i = 0; i < count; ++i)
    items[i] = fmt::format(fmt::runtime(pattern), i, i + 1, 1 + (i % 3));
  return fmt::format("{}", fmt::join(items, separator));
}

/// A model of `count` inputs x0, x1, ... of this shape.
Model ofManyInputs(int count, std::string_view shape, const std::string &nodes) {
  return parseModel(fmt::format("g ({}) => (y) {{ {} }}",
                                repeated(count, fmt::format("float[{}] x{{0}}", shape)), nodes));
}

size_t distinctKernels(const Model &model, const TestTarget &target) {
  const nlohmann::json plan = planOf(model, target);
  std::set<std::string> names;
  for (const nlohmann::json &kernel : plan["kernels"])
    names.insert(kernel["name"].get<std::string>());
  return names.size();
}

int64_t flopsOf(const Model &model, int64_t extent = 0) {
  Expr flops = 0;
  for (const Node &node : model.graph.nodes)
    flops = flops + flopsOf(node);
  return typicalValue(flops, extent);
}

/// Runs on inputs of these extents, which have no elements, and returns the output's.
Extents runEmpty(const Executable &executable, const std::vector<Extents> &shapes) {
  Tensors inputs;
  for (const Extents &extents : shapes)
    inputs.emplace_back(DType::Float32, extents);
  return executable.run(inputs)[0].extents();
}

constexpr int64_t huge = (int64_t{1} << 31) - 1;

} // namespace

TEST_CASE("a Concat of hundreds of parts takes few kernels") {
  const Model model = ofManyInputs(600, "n,{2}",
                                   repeated(600, "r{0} = Relu(x{0})", " ") +
                                       " y = Concat<axis=1>(" + repeated(600, "r{0}") + ")");
  for (const TestTarget &target : bothDevices())
    CHECK(distinctKernels(model, target) < 30);
}

TEST_CASE("many parts of mixed widths land in their places") {
  const Model model = ofManyInputs(40, "n,{2}", "y = Concat<axis=1>(" + repeated(40, "x{0}") + ")");
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 1}}, {{"n", 11}}});
}

TEST_CASE("a Concat of parts that each have a length of their own") {
  const Model model = ofManyInputs(66, "n{0}", "y = Concat<axis=0>(" + repeated(66, "x{0}") + ")");
  DimensionValues lengths;
  for (int i = 0; i < 66; ++i)
    lengths[fmt::format("n{}", i)] = i % 11;
  CHECK(distinctKernels(model, nativeCpu()) < 10);
  checkAgainstInterpreter(model, bothDevices(), {lengths});
}

TEST_CASE("no kernel takes more arguments than a launch can") {
  checkAgainstInterpreter(ofManyInputs(520, "3", "y = Mean(" + repeated(520, "x{0}") + ")"),
                          {simulatedCuda()});
  // Each link is small, but fusion would put the whole chain into one kernel.
  const Model chain = parseModel(fmt::format(
      "g (float[3] s0, {}) => (s104) {{ {} }}",
      repeated(104, "float[3] a{0}, float[3] b{0}, float[3] c{0}, float[3] d{0}, float[3] e{0}"),
      repeated(104, "s{1} = Sum(s{0}, a{0}, b{0}, c{0}, d{0}, e{0})", " ")));
  checkAgainstInterpreter(chain, {simulatedCuda()});
}

TEST_CASE("a Fourier transform takes n log n steps") {
  for (const int64_t length : {1 << 18, 160'000, 100'003})
    CHECK(flopsOf(parseModel(fmt::format("g (float[1,{},1] x) => (y) {{ y = DFT(x) }}", length))) <
          length * 5000);
}

TEST_CASE("Fourier transforms on every target") {
  const Model model = parseModel(R"(
    g (float[b,n] sound, float[b,131,2] prime, float[2,m,1] open, float[40] w) => (y, z, back)
    <int64 step = {16}> {
      y = STFT(sound, step, w)  z = DFT<inverse = 1>(prime)  back = DFT<onesided = 1>(open) })");
  checkAgainstInterpreter(model, bothDevices(),
                          {{{"b", 3}, {"n", 150}, {"m", 37}},
                           {{"b", 1}, {"n", 40}, {"m", 1}},
                           {{"b", 0}, {"n", 99}, {"m", 16}}});
}

TEST_CASE("a pool costs as much as its image, however large its window") {
  const Model model = parseModel(R"(g (float[1,9,7,n] x) => (y, z, at) {
    y = AveragePool<kernel_shape=[100000,100000], strides=[100000,100000], ceil_mode=1>(x)
    z, at = MaxPool<kernel_shape=[99999,99999], pads=[49999,99998,49999,0]>(x) })");
  CHECK(flopsOf(model, 7) < 9 * 49 * 49 * 20);
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 7}}, {{"n", 1}}});
}

// Any of these would take hours, or fail for want of memory.
TEST_CASE("an input with no elements returns at once") {
  const std::string nodes = GENERATE(
      "y = Softmax(x)",
      "t = Transpose<perm=[0,2,1]>(x)  r = Exp(t)  y = Transpose<perm=[0,2,1]>(r)",
      "y = CumSum(x, last)",
      "m = ReduceMax(x, lasts)  t = Transpose(m)  u = Transpose(t)  y = Sub(x, u)",
      "m = ReduceSum(x, middle)  y = Div(x, m)",
      R"(t = Transpose<perm=[0,2,1]>(x)  s = MatMul(x, t)  p = Softmax(s)  y = MatMul(p, x))");
  const Model model = parseModel("g (float[a,b,c] x) => (y) <int64 last = {2}, int64[1] lasts = "
                                 "{2}, int64[1] middle = {1}> {" +
                                 nodes + "}");
  INFO(nodes);
  const Executable executable(model, nativeCpu());
  for (const Extents &extents :
       {Extents{1 << 28, 1 << 28, 0}, {0, huge, huge}, {huge, huge, 0}, {1 << 28, 0, 1 << 28}})
    CHECK(runEmpty(executable, {extents}) == extents);
}

TEST_CASE("what only an empty batch would use is not computed") {
  const Model model = parseModel(R"(<ir_version: 11, opset_import: ["" : 23]>
    g (float[b,2,n,8] q) => (y) <int64 zero = {0}, int64 one = {1}, int64[1] axis = {1}> {
      shape = Shape<start=2, end=3>(q)  length = Squeeze(shape)  steps = Range(zero, length, one)
      real = Cast<to=1>(steps)  column = Unsqueeze(real, axis)  gap = Sub(column, real)
      bias = Cos(gap)  y = Attention(q, q, q, bias) })");
  for (const TestTarget &target : bothDevices())
    CHECK(runEmpty(Executable(model, target), {{0, 2, 1 << 28, 8}}) == Extents{0, 2, 1 << 28, 8});
  checkAgainstInterpreter(model, bothDevices(), {{{"b", 2}, {"n", 5}}});
}

TEST_CASE("a temporary only shrinks if its kernel is skipped too") {
  for (const int count : {3, 16}) {
    const Model model =
        parseModel(fmt::format("g (int64[b] at, {}) => (y) {{ all = Concat<axis=0>({})  e = "
                               "Exp(all)  y = Gather(e, at) }}",
                               repeated(count, "float[n{0}] x{0}"), repeated(count, "x{0}")));
    const nlohmann::json plan = planOf(model);
    CHECK(plan["tensors"].dump().contains("min(b, 1)") == (count == 3));
    CHECK(plan["kernels"].dump().contains("min(b, 1)") == (count == 3));
  }
}

TEST_CASE("a loop over nothing makes no trips") {
  const Model model = parseModel(R"(g (float[t,b,4] x, float[1,4,4] w, float[1,4,4] wr) => (y) {
    y = RNN<hidden_size=4>(x, w, wr) })");
  CHECK(runEmpty(Executable(model, nativeCpu()), {{huge, 0, 4}}) == Extents{huge, 1, 0, 4});
}
