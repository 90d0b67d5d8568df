// Branches that differ in rank, that cannot run, or that read different inputs.
#include "onnx/checks.h"

namespace modelc {
namespace {

const Tensor yes = bools({}, {1}), no = bools({}, {0});

/// `to` = `from`.squeeze(0), as PyTorch exports it for a dynamic axis.
std::string squeeze(std::string_view to, std::string_view from) {
  return fmt::format(R"(
    {0}_one = Constant<value = int64[1] {{1}}>()
    {0}_size = Shape<end = 1>({1})
    {0}_is_one = Equal({0}_size, {0}_one)
    [{0}_if] {0} = If({0}_is_one) <
      then_branch = a () => (t) <int64[1] axis = {{0}}> {{ t = Squeeze({1}, axis) }},
      else_branch = b () => (t) {{ t = Identity({1}) }}>
    )",
                     to, from);
}

TEST_CASE("of two ranks, the one that does not suit what follows fails the run") {
  const std::string model = "g (float[n,2,3] x) => (y) {" + squeeze("s", "x") +
                            "r = Neg(s)  [flip] y = Transpose<perm = [1, 0]>(r) }";
  const Graph graph = importVerified(model);
  CHECK(typeName(graph.outputs[0]) == "float32[3,2]");
  CHECK(graph.remarks.size() == 1);
  checkOutputs(graph, {counting({1, 2, 3})}, {floats({3, 2}, {-1, -4, -2, -5, -3, -6})});
  checkRunFails(model, {counting({2, 2, 3})},
                {"node 'flip' (Transpose): it cannot run if node 's_if' (If) makes 'r' "
                 "float32[n,2,3]",
                 "give inputs for which node 's_if' (If) makes 'r' float32[2,3]"});
}

TEST_CASE("both ranks run if both suit what follows") {
  const std::string model =
      "g (float[n,2] x) => (sums, rank, y) <int64[1] all = {-1}> {" + squeeze("s", "x") + R"(
    along = ReduceSum(s, all)
    sums = Reshape(along, all)
    shape = Shape(s)
    rank = Size(shape)
    zeros = ConstantOfShape(shape)
    same = Add(s, zeros)
    y = Flatten<axis = 1>(same)
  })";
  CHECK(importVerified(model).remarks.empty());
  checkOutputs(model, {counting({1, 2})}, {floats({1}, {3}), ints({}, {1}), counting({2, 1})});
  checkOutputs(model, {counting({2, 2})}, {floats({2}, {3, 7}), ints({}, {2}), counting({2, 2})});
}

TEST_CASE("a branch on a rank sees only that rank") {
  const std::string model =
      "g (float[n,2] x) => (y) <int64 one = {1}, int64[1] front = {0}> {" + squeeze("s", "x") + R"(
    shape = Shape(s)
    rank = Size(shape)
    is_vector = Equal(rank, one)
    y = If(is_vector) <then_branch = a () => (t) { negated = Neg(s)  t = Unsqueeze(negated, front) },
                       else_branch = b () => (s) {}>
  })";
  checkOutputs(model, {counting({1, 2})}, {floats({1, 2}, {-1, -2})});
  checkOutputs(model, {counting({3, 2})}, {counting({3, 2})});
}

TEST_CASE("an output of varying rank must have the declared one") {
  const std::string body = " {" + squeeze("y", "x") + "}";
  checkOutputs("g (float[n,2] x) => (float[2] y)" + body, {counting({1, 2})}, {counting({2})});
  checkRunFails("g (float[n,2] x) => (float[2] y)" + body, {counting({2, 2})},
                {"the output 'y' must have its declared rank 1"});
  checkRefused("g (float[n,2] x) => (y)" + body, {"node 'y_if' (If)", "must not vary", "--dim"});
}

TEST_CASE("many branches of varying rank do not multiply the work") {
  constexpr int count = 30;
  std::string inputs, squeezes, names, sums = "sum0 = Identity(s0)\n";
  for (int i = 0; i < count; ++i) {
    inputs += fmt::format("{}float[n{},1] x{}", i ? ", " : "", i, i);
    squeezes += squeeze(fmt::format("s{}", i), fmt::format("x{}", i));
    names += fmt::format("{}s{}", i ? ", " : "", i);
    sums += fmt::format("sum{} = Add(sum{}, s{})\n", i + 1, i, i);
  }
  const auto import = [&](const std::string &rest) {
    const Graph graph = importVerified(fmt::format(
        "g ({}) => (y) {{ {} {} y = ReduceSum<keepdims = 0>(all) }}", inputs, squeezes, rest));
    CHECK(graph.sourceNodeCount < 30 * count);
    return graph;
  };
  Tensors ones(count, counting({1, 1}));
  const Graph joined = import(fmt::format("all = Concat<axis = 0>({})", names));
  checkOutputs(joined, ones, {floats({}, {count})});
  checkOutputs(joined, Tensors(count, counting({2, 1})), {floats({}, {3 * count})});

  const Graph added = import(sums + fmt::format("all = Identity(sum{})", count));
  ones[7] = counting({2, 1});
  checkOutputs(added, ones, {floats({}, {(2 * count) + 3})});
}

TEST_CASE("a value that a loop carries may change its rank") {
  const std::string model = R"(
    g (int64 count, float[2] x) => (y) <float zero = {0}, int64[1] all = {-1}> {
      sum = Loop(count, "", zero) <body = b (i, c, old) => (c, new) { new = Add(old, x) }>
      y = Reshape(sum, all)
    })";
  checkOutputs(model, {ints({}, {3}), counting({2})}, {floats({2}, {3, 6})});
  checkOutputs(model, {ints({}, {0}), counting({2})}, {floats({1}, {0})});
  checkRefused(R"(
    g (int64 count, float x) => (y) <int64[1] front = {0}> {
      deep = Loop(count, "", x) <body = b (i, c, old) => (c, new) { new = Unsqueeze(old, front) }>
      y = Size(deep)
    })",
               {"(Loop)", "different ranks", "--const"});
}

std::string branching(std::string_view then, std::string_view otherwise) {
  return fmt::format(R"(
    g (bool c, float[2] x, float[3] z, int64[1] axes) => (y) {{
      [pick] y = If(c) <then_branch = a () => (t) {{ t = {} }},
                        else_branch = b () => (t) {{ t = {} }}>
    }})",
                     then, otherwise);
}

TEST_CASE("a branch that does not suit the shapes only fails a run that takes it") {
  const std::string model = branching("Add(x, z)", "Neg(x)");
  const Tensor x = counting({2}), z = counting({3}), axes = ints({1}, {0});
  checkOutputs(model, {no, x, z, axes}, {floats({2}, {-1, -2})});
  checkRunFails(model, {yes, x, z, axes},
                {"node 'pick' (If): it cannot run if it takes its then_branch",
                 "[2] and [3] do not broadcast", "give inputs for which it takes its else_branch"});
  checkRefused(branching("Add(x, z)", "Sub(x, z)"), {"(Add)", "do not broadcast"});
}

TEST_CASE("a branch that is malformed or unsupported is refused when compiling") {
  checkRefused(branching("Neg(missing)", "Neg(x)"), {"'missing' is read"});
  checkRefused(branching("Neg(x, z)", "Neg(x)"), {"it has 2 inputs"});
  checkRefused(branching("Unsqueeze(x, axes)", "Neg(x)"), {"--const axes=FILE"});
  checkRefused(branching("Cast<to = 7>(x)", "Neg(x)"), {"its type must not vary"});
}

const std::string mergedDecoder = R"(
  g (bool cached, float[batch,1] x, float[batch,frames] states, float[batch,frames] keys,
     float[batch,frames] values) => (y) {
    y = If(cached) <then_branch = a () => (t) { both = Add(keys, values)  t = Mul(both, x) },
                    else_branch = b () => (t) { t = Mul(states, x) }>
  })";

TEST_CASE("axes of one name must agree only if the branch that runs reads both") {
  const Tensor x = floats({1, 1}, {2}), full = counting({1, 3}), empty = counting({1, 0});
  checkOutputs(mergedDecoder, {no, x, full, empty, counting({4, 1})}, {floats({1, 3}, {2, 4, 6})});
  checkOutputs(mergedDecoder, {yes, x, empty, full, full}, {floats({1, 3}, {4, 8, 12})});
  // These would broadcast.
  checkRunFails(mergedDecoder, {yes, x, full, full, counting({1, 1})},
                {"the inputs 'keys' and 'values' must agree on the size of 'frames'"});
  checkRunFails(mergedDecoder, {no, x, counting({2, 3}), empty, empty},
                {"the inputs 'x' and 'states' must agree on the size of 'batch'"});
}

TEST_CASE("a Cast for a branch that does not run is no read") {
  const std::string model = R"(
    g (bool cached, float[n] states, float[n] keys, float[n] values) => (y) {
      k = Cast<to = 11>(keys)  v = Cast<to = 11>(values)
      y = If(cached) <then_branch = a () => (t) { sum = Add(k, v)  t = Cast<to = 1>(sum) },
                      else_branch = b () => (t) { t = Neg(states) }>
    })";
  const Tensor two = counting({2}), empty = counting({0});
  checkOutputs(model, {no, two, empty, counting({3})}, {floats({2}, {-1, -2})});
  checkOutputs(model, {yes, empty, two, two}, {floats({2}, {2, 4})});
  checkRunFails(model, {yes, empty, two, counting({1})}, {"must agree on the size of 'n'"});
}

TEST_CASE("a --dim reaches every axis of a name, and --shape may set one apart") {
  const Graph fixed = importVerified(mergedDecoder, {.dimensions = {{"frames", {3, 3}}}});
  for (size_t input = 2; input < fixed.inputs.size(); ++input)
    CHECK(fixed.inputs[input].shape()[1].is(3));

  const auto shape = [](int64_t frames) {
    return std::vector<std::optional<Interval>>{Interval{1, 1}, Interval{frames, frames}};
  };
  const Graph first = importVerified(
      mergedDecoder, {.shapes = {{"states", shape(3)}, {"keys", shape(0)}, {"values", shape(2)}}});
  checkOutputs(first, {no, counting({1, 1}), counting({1, 3}), counting({1, 0}), counting({1, 2})},
               {counting({1, 3})});
}

TEST_CASE("to branch on the shape of a cache is not to read it") {
  checkOutputs(R"(
    g (float[frames] states, float[frames] cache) => (y) <int64 zero = {0}> {
      size = Size(cache)
      first = Equal(size, zero)
      y = If(first) <then_branch = a () => (t) { t = Neg(states) },
                     else_branch = b () => (t) { t = Abs(cache) }>
    })",
               {counting({2}), counting({0})}, {floats({2}, {-1, -2})});
}

} // namespace
} // namespace modelc
