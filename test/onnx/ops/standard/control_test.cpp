#include "onnx/checks.h"

namespace modelc {
namespace {

const Tensor yes = bools({}, {1}), no = bools({}, {0});

TEST_CASE("If runs one side, which sees outer names and has extents of its own") {
  const std::string model = R"(
    g (bool c, float[2] x) => (y) {
      y = If(c) <then_branch = a () => (t) { t = Concat<axis = 0>(negated, x) },
                 else_branch = b () => (t) <float k = {10}> { t = Mul(x, k) }>
      negated = Neg(x)
    })";
  checkOutputs(model, {yes, counting({2})}, {floats({4}, {-1, -2, 1, 2})});
  checkOutputs(model, {no, counting({2})}, {floats({2}, {10, 20})});
}

TEST_CASE("what a branch requires only matters when it is taken") {
  const std::string model = R"(
    g (bool c, float[n] x, float[3] z) => (y) {
      y = If(c) <then_branch = a () => (t) { [sum] t = Add(x, z) }, else_branch = b () => (x) {}>
    })";
  checkOutputs(model, {no, counting({2}), counting({3})}, {counting({2})});
  checkRunFails(model, {yes, counting({2}), counting({3})}, {"If_0/sum", "do not broadcast"});
}

TEST_CASE("a known condition leaves the other side unread") {
  const Graph graph = importVerified(R"(
    g (float[2] x, float[3] z) => (y) <bool c = {0}> {
      y = If(c) <then_branch = a () => (t) { t = Add(x, z) },
                 else_branch = b () => (t) { t = Neg(x) }>
    })");
  CHECK(operationName(graph.nodes[0]) == "Neg");
  checkOutputs(graph, {counting({2}), counting({3})}, {floats({2}, {-1, -2})});
}

TEST_CASE("branches are refused for differing ranks and for unsupported operators") {
  const auto model = [](const std::string &then, const std::string &otherwise) {
    return "g (bool c, float[1] x) => (y) { y = If(c) <then_branch = a () => (t) { t = " + then +
           "(x) }, else_branch = b () => (t) { t = " + otherwise + "(x) }> }";
  };
  checkRefused(model("Squeeze", "Neg"), {"(If)", "rank must not vary", "--const"});
  checkRefused(model("Frobnicate", "Twiddle"), {"operator Frobnicate", "operator Twiddle"});
}

TEST_CASE("Loop ends at its count or its condition, and its state may grow") {
  const std::string model = R"(
    g (int64 count, bool start, float[1] x) => (list, sums) <float limit = {5}> {
      list, sums = Loop(count, start, x) <body = b (i, c, old) => (more, new, sum) {
        total = ReduceSum(old)
        new = Concat<axis = 0>(old, total)
        sum = ReduceSum<keepdims = 0>(new)
        more = Less(sum, limit)
      }>
    })";
  const Tensor one = counting({1});
  checkOutputs(model, {ints({}, {9}), yes, one},
               {floats({4}, {1, 1, 2, 4}), floats({3}, {2, 4, 8})});
  checkOutputs(model, {ints({}, {1}), yes, one}, {floats({2}, {1, 1}), floats({1}, {2})});
  checkOutputs(model, {ints({}, {9}), no, one}, {one, floats({0}, {})});
  checkOutputs(model, {ints({}, {-1}), yes, one}, {one, floats({0}, {})});
}

TEST_CASE("a loop with a count and no condition still ends when its body says so") {
  const std::string model = R"(
    g (int64 count, float x) => (sums) <float limit = {10}> {
      last, sums = Loop(count, "", x) <body = b (i, c, old) => (more, new, new) {
        new = Add(old, x)
        more = Less(new, limit)
      }>
    })";
  checkOutputs(model, {ints({}, {9}), floats({}, {3})}, {floats({3}, {6, 9, 12})});
  checkOutputs(model, {ints({}, {2}), floats({}, {3})}, {floats({2}, {6, 9})});
}

TEST_CASE("a loop's counter and condition have the ranks that its body declares") {
  const auto model = [](const std::string &header) {
    return "g (float[2,3] x) => (rows, flags) <int64 count = {2}> { rows, flags = Loop(count, "
           "\"\") "
           "<body = b (" +
           header + ") => (c, row, c) { row = Gather(x, i) }> }";
  };
  checkOutputs(model("int64[1] i, bool[1] c"), {counting({2, 3})},
               {counting({2, 1, 3}), bools({2, 1}, {1, 1})});
  checkOutputs(model("int64 i, bool c"), {counting({2, 3})},
               {counting({2, 3}), bools({2}, {1, 1})});
}

TEST_CASE("a scan output may have a measured shape, but must keep it") {
  const std::string model = R"(
    g (int64[2] lengths) => (y) <int64 two = {2}, int64 one = {1}, int64 zero = {0}> {
      y = Loop(two, "") <body = b (i, c) => (c, row) {
        length = Gather(lengths, i)
        row = Range(zero, length, one)
      }>
    })";
  checkOutputs(model, {ints({2}, {3, 3})}, {ints({2, 3}, {0, 1, 2, 0, 1, 2})});
  checkRunFails(model, {ints({2}, {3, 2})}, {"(Loop)", "changes its shape"});
}

TEST_CASE("Scan walks any axis in either direction") {
  checkOutputs(R"(
    g (float[2] start, float[2,n] x) => (last, y) {
      last, y = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
          scan_input_directions = [1], scan_output_axes = [-1], scan_output_directions = [1],
          body = b (old, column) => (new, new) { new = Add(old, column) }>
    })",
               {floats({2}, {10, 20}), counting({2, 3})},
               {floats({2}, {16, 35}), floats({2, 3}, {16, 15, 13, 35, 31, 26})});
}

TEST_CASE("Scan has a batch axis in opset 8") {
  checkOutputs(atOpset(8, R"(
    g (float[2] start, float[2,2] x) => (last, y) {
      last, y = Scan("", start, x) <num_scan_inputs = 1,
          body = b (old, next) => (new, new) { new = Add(old, next) }>
    })"),
               {floats({2}, {10, 20}), counting({2, 2})},
               {floats({2}, {13, 27}), floats({2, 2}, {11, 13, 23, 27})});
}

TEST_CASE("a loop that carries a sequence is unrolled if its count is known") {
  const std::string model = R"(
    g (int64 count, float[3,2] x) => (y) <bool start = {1}> {
      rows = SplitToSequence<keepdims = 0>(x)
      empty = SequenceEmpty()
      list = Loop(count, start, empty) <body = b (i, c, old) => (c, new) <int64 front = {0}> {
        row = SequenceAt(rows, i)
        new = SequenceInsert(old, row, front)
      }>
      y = ConcatFromSequence<axis = 1, new_axis = 1>(list)
    })";
  const Graph unrolled = importVerified(model, {.constants = {{"count", ints({}, {3})}}});
  CHECK(typeName(unrolled.outputs[0]) == "float32[2,3]");
  checkOutputs(unrolled, {counting({3, 2})}, {floats({2, 3}, {5, 3, 1, 6, 4, 2})});
  checkOutputs(model, {ints({}, {2}), counting({3, 2})}, {floats({2, 2}, {3, 1, 4, 2})});
}

TEST_CASE("SequenceAt takes its position at run time") {
  const std::string model = R"(
    g (float[5] x, int64 i) => (y, length) <int64 two = {2}> {
      parts = SplitToSequence(x, two)
      negated = SequenceMap(parts) <body = b (part) => (t) { t = Neg(part) }>
      shorter = SequenceErase(negated)
      length = SequenceLength(shorter)
      y = SequenceAt(negated, i)
    })";
  checkOutputs(model, {counting({5}), ints({}, {1})}, {floats({2}, {-3, -4}), ints({}, {2})});
  checkOutputs(model, {counting({5}), ints({}, {-1})}, {floats({1}, {-5}), ints({}, {2})});
  checkRunFails(model, {counting({5}), ints({}, {3})}, {"out of range for a sequence of 3"});
}

TEST_CASE("an optional is what it holds") {
  checkOutputs(R"(
    g (float x) => (y, hasFull, hasEmpty) {
      full = Optional(x)
      empty = Optional()
      hasFull = OptionalHasElement(full)
      hasEmpty = OptionalHasElement(empty)
      y = OptionalGetElement(full)
    })",
               {floats({}, {7})}, {floats({}, {7}), yes, no});
  checkRefused("g () => (y) { e = Optional()  y = OptionalGetElement(e) }", {"optional is empty"});
}

TEST_CASE("a sequence cannot stand for a tensor, or leave the graph") {
  checkRefused("g (float x) => (y) { s = SequenceConstruct(x)  y = Neg(s) }",
               {"cannot be a sequence"});
  checkRefused("g (float x) => (y) { y = SequenceConstruct(x) }", {"'y' is not a tensor"});
}

} // namespace
} // namespace modelc
