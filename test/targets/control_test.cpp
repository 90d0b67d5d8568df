// Control flow, and shapes that depend on the data, in compiled libraries.
#include "models/targets.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace modelc::test {
namespace {

Tensor floats(const std::vector<double> &values) {
  return Tensor::ofReals(DType::Float32, {std::ssize(values)}, values);
}
Tensor integer(int64_t value) { return Tensor::ofIntegers(DType::Int64, {}, {value}); }
Tensor boolean(bool value) { return Tensor::ofIntegers(DType::Bool, {}, {value}); }

TEST_CASE("a loop's state grows until its count or its condition ends it") {
  const Model model = parseModel(R"(
    g (int64 count, bool start, float[n] x) => (list, sums) <float limit = {1000}> {
      list, sums = Loop(count, start, x) <body = b (i, c, old) => (more, new, sum) {
        new = Concat<axis = 0>(old, old)
        sum = ReduceSum<keepdims = 0>(new)
        more = Less(sum, limit)
      }>
    })");
  const Tensor x = floats({1, 2});
  for (const TestTarget &target : bothDevices()) {
    INFO(target.name);
    const Executable executable(model, target);
    const Tensors counted = executable.run({integer(1), boolean(true), x});
    CHECK(elementsOf(counted[0]) == std::vector<double>{1, 2, 1, 2});
    const Tensors ended = executable.run({integer(99), boolean(true), x});
    CHECK(ended[0].size() == 1024);
    CHECK(elementsOf(ended[1]) == std::vector<double>{6, 12, 24, 48, 96, 192, 384, 768, 1536});
    const Tensors skipped = executable.run({integer(99), boolean(false), x});
    CHECK(elementsOf(skipped[0]) == elementsOf(x));
    CHECK(skipped[1].extents() == Extents{0});
  }
}

TEST_CASE("branches nest, in a loop too, and differ in their extents") {
  const Model model = parseModel(R"(
    g (bool outer, int64 count, float[n] x) => (y) <int64 two = {2}> {
      y = If(outer) <
        then_branch = a () => (t) {
          t = Loop(count, "", x) <body = b (i, c, old) => (c, new) {
            early = Less(i, two)
            new = If(early) <then_branch = d () => (u) { u = Concat<axis = 0>(old, x) },
                             else_branch = e () => (u) { u = Add(old, old) }>
          }>
        },
        else_branch = f () => (t) { positive = Relu(x)  keep = Cast<to = 9>(positive)
                                    t = Compress(x, keep) }>
    })");
  checkOnInputs(model, bothDevices(),
                {{boolean(true), integer(4), floats({1, -2})},
                 {boolean(false), integer(4), floats({1, -2, 3})},
                 {boolean(true), integer(0), floats({5})},
                 {boolean(false), integer(0), floats({})}});
}

TEST_CASE("a sequence of differing shapes grows, shrinks and is joined while the model runs") {
  const Model model = parseModel(R"(
    g (int64 count, int64 at, float[2,n] x) => (y, picked, length) <int64 two = {2}> {
      parts = SplitToSequence<axis = 1>(x, two)
      list = Loop(count, "", parts) <body = b (i, c, old) => (c, new) {
        first = SequenceAt(old, at)
        fewer = SequenceErase(old, at)
        wider = Concat<axis = 1>(first, x)
        more = SequenceInsert(fewer, first)
        new = SequenceInsert(more, wider, i)
      }>
      negated = SequenceMap(list) <body = f (part) => (t) { t = Neg(part) }>
      y = ConcatFromSequence<axis = 1>(negated)
      picked = SequenceAt(list, at)
      length = SequenceLength(list)
    })");
  const auto x = [&](int64_t n) { return seededInputs(model, {{"n", n}})[2]; };
  checkOnInputs(model, bothDevices(),
                {{integer(3), integer(1), x(5)},
                 {integer(0), integer(-1), x(1)},
                 {integer(9), integer(0), x(34)}});
}

TEST_CASE("a loop that only appends needs no memory beyond its plan") {
  const Model model = parseModel(R"(
    g (float[time,4] x, float[4,4] w, float[4] start) => (y) {
      rows = SplitToSequence<keepdims = 0>(x)
      steps = SequenceLength(rows)
      empty = SequenceEmpty()
      last, list = Loop(steps, "", start, empty) <body = b (t, c, h, old) => (c, next, new) {
        row = SequenceAt(rows, t)
        mixed = MatMul(h, w)
        next = Add(row, mixed)
        new = SequenceInsert(old, next)
      }>
      y = ConcatFromSequence<axis = 0, new_axis = 1>(list)
    })");
  CHECK_FALSE(planOf(model).dump().contains("growing"));
  checkAgainstInterpreter(model, bothDevices(), {{{"time", 7}}, {{"time", 1}}});
}

TEST_CASE("an optional and a rank may change from trip to trip") {
  const Model model = parseModel(R"(
    g (int64 count, float[n] x) => (y, has) <float zero = {0}, int64[1] all = {-1}> {
      none = Optional()
      maybe, sum = Loop(count, "", none, zero) <body = b (i, c, old, before) => (c, new, after) {
        full = OptionalHasElement(old)
        value = If(full) <then_branch = t () => (u) { v = OptionalGetElement(old)  u = Add(v, x) },
                          else_branch = e () => (x) {}>
        new = Optional(value)
        after = Add(before, value)
      }>
      y = Reshape(sum, all)
      has = OptionalHasElement(maybe)
    })");
  checkOnInputs(
      model, bothDevices(),
      {{integer(3), floats({1, 2})}, {integer(0), floats({1, 2})}, {integer(1), floats({})}});
}

TEST_CASE("a merged decoder takes a dummy for what its branch does not read") {
  const Model model = parseModel(R"(
    g (bool cached, float[batch,8,16] q, float[batch,frames,16] states, float[16,16] w,
       float[batch,frames,16] keys, float[batch,frames,16] values) => (y) {
      y = If(cached) <
        then_branch = a () => (t) {
          turned = Transpose<perm = [0, 2, 1]>(keys)
          scores = MatMul(q, turned)
          shares = Softmax(scores)
          t = MatMul(shares, values)
        },
        else_branch = b () => (t) {
          projected = MatMul(states, w)
          turned = Transpose<perm = [0, 2, 1]>(projected)
          scores = MatMul(q, turned)
          shares = Softmax(scores)
          t = MatMul(shares, projected)
        }>
    })");
  const nlohmann::json plan = planOf(model);
  CHECK(plan["inputs"][4]["shape"] == nlohmann::json{"batch", "frames", 16});
  CHECK(plan["dimensions"].size() == 2);
  const auto isAttention = [](const nlohmann::json &kernel) {
    return kernel["name"].get<std::string>().starts_with("decoding");
  };
  CHECK(std::ranges::count_if(plan["kernels"], isAttention) == 2);

  const auto tensor = [](const Extents &extents, double step) {
    std::vector<double> values(elementCount(extents));
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = std::sin(step * static_cast<double>(i));
    return Tensor::ofReals(DType::Float32, extents, values);
  };
  const Tensor q = tensor({2, 8, 16}, 1), full = tensor({2, 37, 16}, 2),
               dummy = tensor({1, 0, 16}, 3);
  checkOnInputs(model, bothDevices(),
                {{boolean(false), q, full, dummy, dummy},
                 {boolean(true), q, dummy, full, tensor({2, 37, 16}, 4)}});
  const Executable executable(model, nativeCpu());
  CHECK(executable.library().inputs()[4].axes[1].text == "frames");
  CHECK(errorOf(ErrorKind::Usage, [&] {
          executable.run({boolean(true), q, full, full, tensor({2, 5, 16}, 4)});
        }).contains("'keys' and 'values' must agree on the size of 'frames'"));
}

TEST_CASE("an output that the context owns follows the data from run to run") {
  const Model model = parseModel(R"(
    g (int64 count) => (y) <int64 zero = {0}, int64 one = {1}> { y = Range(zero, count, one) })");
  for (const TestTarget &target : bothDevices()) {
    INFO(target.name);
    const Executable executable(model, target);
    for (const int64_t count : {3, 0, 5000, 2}) {
      const Tensor y = executable.run({integer(count)})[0];
      REQUIRE(y.extents() == Extents{count});
      CHECK((count == 0 || y.at(count - 1).integer() == count - 1));
    }
  }
}

TEST_CASE("a requirement on the data fails the run, and the next run works") {
  const Model model = parseModel("g (float[n] x, int64[2] s) => (y) { [view] y = Reshape(x, s) }");
  const auto inputs = [](int64_t rows) {
    return Tensors{floats({1, 2, 3, 4}), Tensor::ofIntegers(DType::Int64, {2}, {rows, -1})};
  };
  for (const TestTarget &target : bothDevices()) {
    INFO(target.name);
    const Executable executable(model, target);
    CHECK(errorOf(ErrorKind::Usage, [&] {
            executable.run(inputs(3));
          }).contains("node 'view' (Reshape): cannot reshape"));
    CHECK(executable.run(inputs(2))[0].extents() == Extents{2, 2});
  }
}

TEST_CASE("scans, scatters, sorts and searches agree with the interpreter") {
  const Model model = parseModel(R"(
    g (float[3,n] x, int64[3,n] bits) => (sums, added, few, all, order, found, kinds, at, noise)
      <int64 last = {1}, int64[1] two = {2}> {
      sums = CumSum<reverse = 1>(x, last)
      added = ScatterElements<axis = 1, reduction = "add">(x, bits, x)
      best, few = TopK(x, two)
      n = Shape<start = 1>(x)
      all, order = TopK(bits, n)
      found = NonZero(bits)
      kinds, first, at = Unique<axis = 1, sorted = 0>(bits)
      noise = RandomUniformLike(x)
    })");
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 37}}, {{"n", 2}}, {{"n", 130}}});
}

TEST_CASE("TopK selects from long rows as the interpreter does") {
  const Model model = parseModel(R"(
    g (float[2,n] x, int64[n,3] bits) => (best, where, order) <int64[1] k = {20}> {
      best, where = TopK(x, k)
      tied, order = TopK<axis = 0, largest = 0>(bits, k)
    })");
  checkAgainstInterpreter(model, allTargets(), {{{"n", 20}}, {{"n", 64}}, {{"n", 333}}});
  const Model merging = parseModel(R"(
    g (float[700] x) => (all, order) <int64[1] k = {700}> { all, order = TopK(x, k) })");
  checkAgainstInterpreter(merging, bothDevices());
}

TEST_CASE("NonMaxSuppression with a threshold agrees with the interpreter") {
  const Model model = parseModel(R"(
    g (float[2,n,4] boxes, float[2,3,n] x) => (y)
      <int64 limit = {9}, float overlap = {0.2}, float least = {0.6}> {
      y = NonMaxSuppression<center_point_box = 1>(boxes, x, limit, overlap, least)
    })");
  checkAgainstInterpreter(model, cpuTargets(), {{{"n", 131}}, {{"n", 0}}, {{"n", 1}}});
}

TEST_CASE("NonMaxSuppression runs on the CPU, whatever the target") {
  const Model model = parseModel(R"(
    g (float[2,n,4] boxes, float[2,3,n] x) => (y) <int64 limit = {9}, float overlap = {0.2}> {
      scores = Sigmoid(x)
      picks = NonMaxSuppression(boxes, scores, limit, overlap)
      y = Neg(picks)
    })");
  CHECK(planOf(model, simulatedCuda()).dump().contains("each step would wait for the host"));
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 40}}, {{"n", 0}}, {{"n", 3}}});
}

} // namespace
} // namespace modelc::test
