// Sequences and optionals whose contents are decided while the model runs.
#include "onnx/checks.h"

namespace modelc {
namespace {

const Tensor yes = bools({}, {1}), no = bools({}, {0});
Tensor integer(int64_t value) { return ints({}, {value}); }

TEST_CASE("a loop that only appends to a sequence stacks its elements") {
  const Graph graph = importVerified(R"(
    g (float[time,2] x) => (y) <int64 zero = {0}, float[2] start = {10, 20}> {
      shape = Shape(x)
      steps = Gather(shape, zero)
      first = SequenceConstruct(start)
      last, list = Loop(steps, "", start, first) <body = b (t, c, h, old) => (c, next, new) {
        row = Gather(x, t)
        next = Add(h, row)
        new = SequenceInsert(old, next)
      }>
      y = ConcatFromSequence<axis = 1, new_axis = 1>(list)
    })");
  CHECK(typeName(graph.outputs[0]) == "float32[2,time + 1]");
  checkOutputs(graph, {counting({2, 2})}, {floats({2, 3}, {10, 11, 14, 20, 22, 26})});
  checkOutputs(graph, {counting({0, 2})}, {floats({2, 1}, {10, 20})});
}

TEST_CASE("a loop reads the sequence that it is building") {
  const std::string model = R"(
    g (int64 count) => (y, length) <int64 two = {2}, int64 last = {-1}, int64 before = {-2}> {
      empty = SequenceEmpty<dtype = 7>()
      list = Loop(count, "", empty) <body = b (i, c, old) => (c, new) {
        early = Less(i, two)
        next = If(early) <then_branch = t () => (one) <int64 one = {1}> {},
                          else_branch = e () => (sum) {
                            a = SequenceAt(old, last)
                            b = SequenceAt(old, before)
                            sum = Add(a, b)
                          }>
        new = SequenceInsert(old, next)
      }>
      length = SequenceLength(list)
      y = ConcatFromSequence<axis = 0, new_axis = 1>(list)
    })";
  CHECK(importVerified(model).remarks.empty());
  checkOutputs(model, {integer(6)}, {ints({6}, {1, 1, 2, 3, 5, 8}), integer(6)});
  checkRunFails(model, {integer(0)}, {"(ConcatFromSequence)", "the sequence is empty"});
}

/// Makes the list [1], [1 2], [1 2 3], ... of `count` matrices with two rows, then does `rest`.
std::string withTriangle(std::string_view inputs, std::string_view rest) {
  return fmt::format(R"(
    g (int64 count, float[2,n] x {}) => (y) <int64[1] zero = {{0}}, int64[1] one = {{1}}> {{
      empty = SequenceEmpty()
      list = Loop(count, "", empty) <body = b (i, c, old) => (c, new) {{
        end = Add(i, one)
        part = Slice(x, zero, end, one)
        new = SequenceInsert(old, part)
      }}>
      {}
    }})",
                     inputs, rest);
}

TEST_CASE("the elements of a sequence may differ in shape") {
  const Tensor x = counting({2, 3});
  checkOutputs(withTriangle("", "y = ConcatFromSequence<axis = -1>(list)"), {integer(3), x},
               {floats({2, 6}, {1, 1, 2, 1, 2, 3, 4, 4, 5, 4, 5, 6})});
  const std::string element = withTriangle(", int64 at", "y = SequenceAt(list, at)");
  checkOutputs(element, {integer(3), x, integer(-2)}, {floats({2, 2}, {1, 2, 4, 5})});
  checkRunFails(element, {integer(3), x, integer(3)},
                {"position 'at' is out of range for the sequence 'list'"});

  const std::string stacked = withTriangle("", "y = ConcatFromSequence<axis = 0>(list)");
  checkOutputs(stacked, {integer(2), counting({2, 1})}, {floats({4, 1}, {1, 2, 1, 2})});
  checkRunFails(stacked, {integer(2), x}, {"the elements of 'list' differ in shape"});
}

TEST_CASE("elements go in and out at positions that the run decides") {
  const std::string ragged = withTriangle(", int64 from, int64 to", R"(
      moved = SequenceAt(list, from)
      fewer = SequenceErase(list, from)
      again = SequenceInsert(fewer, moved, to)
      y = ConcatFromSequence<axis = 1>(again))");
  checkOutputs(ragged, {integer(3), counting({2, 3}), integer(1), integer(0)},
               {floats({2, 6}, {1, 2, 1, 1, 2, 3, 4, 5, 4, 4, 5, 6})});
  checkOutputs(ragged, {integer(3), counting({2, 3}), integer(0), integer(-1)},
               {floats({2, 6}, {1, 2, 1, 1, 2, 3, 4, 5, 4, 4, 5, 6})});

  const std::string listed = R"(
    g (float[3] x, int64 from, int64 to) => (y) <float[1] nine = {9}> {
      list = SplitToSequence(x)
      fewer = SequenceErase(list, from)
      again = SequenceInsert(fewer, nine, to)
      y = ConcatFromSequence<axis = 0>(again)
    })";
  checkOutputs(listed, {counting({3}), integer(0), integer(1)}, {floats({3}, {2, 9, 3})});
  checkOutputs(listed, {counting({3}), integer(-1), integer(2)}, {floats({3}, {1, 2, 9})});
  checkRunFails(listed, {counting({3}), integer(0), integer(3)}, {"'to' is out of range"});
}

TEST_CASE("a loop may walk the sequence that the loop around it builds") {
  checkOutputs(R"(
    g (int64 count, float x) => (y) {
      empty = SequenceEmpty()
      list = Loop(count, "", empty) <body = b (i, c, old) => (c, new) {
        sum = Loop(i, "", x) <body = walk (j, d, before) => (d, after) {
          element = SequenceAt(old, j)
          after = Add(before, element)
        }>
        new = SequenceInsert(old, sum)
      }>
      y = ConcatFromSequence<axis = 0, new_axis = 1>(list)
    })",
               {integer(4), floats({}, {3})}, {floats({4}, {3, 6, 12, 24})});
}

TEST_CASE("a list of fixed length stays one in a loop, whatever the ranks of its elements") {
  checkOutputs(R"(
    g (int64 count, float a, float[2] b) => (y) <int64 zero = {0}, int64 one = {1}> {
      start = SequenceConstruct(a, b)
      end = Loop(count, "", start) <body = b (i, c, old) => (c, new) {
        step = SequenceAt(old, zero)
        total = SequenceAt(old, one)
        more = Add(total, step)
        new = SequenceConstruct(step, more)
      }>
      y = SequenceAt(end, one)
    })",
               {integer(3), floats({}, {10}), counting({2})}, {floats({2}, {31, 32})});
  checkRefused(R"(
    g (int64 count, float a, float[2] b) => (y) {
      start = SequenceConstruct(a)
      end = Loop(count, "", start) <body = b (i, c, old) => (c, new) {
        new = SequenceInsert(old, b)
      }>
      y = SequenceLength(end)
    })",
               {"another element has rank", "--const"});
}

TEST_CASE("SplitToSequence cuts a dynamic axis") {
  const auto model = [](std::string_view inputs, std::string_view split) {
    return fmt::format(R"(
      g (float[2,n] x, int64 at {}) => (part, length, y) {{
        parts = SplitToSequence{}
        part = SequenceAt(parts, at)
        length = SequenceLength(parts)
        y = ConcatFromSequence<axis = -1>(parts)
      }})",
                       inputs, split);
  };
  const Tensor x = counting({2, 5}), last = integer(-1);
  checkOutputs(model("", "<axis = 1>(x)"), {x, last}, {floats({2, 1}, {5, 10}), integer(5), x});
  checkOutputs(model("", "<axis = 1, keepdims = 0>(x)"), {counting({2, 2}), last},
               {floats({2}, {2, 4}), integer(2), floats({4}, {1, 3, 2, 4})});
  checkOutputs(model(", int64 size", "<axis = 1>(x, size)"), {x, last, integer(3)},
               {floats({2, 2}, {4, 5, 9, 10}), integer(2), x});

  const std::string bySizes = model(", int64[k] sizes", "<axis = 1>(x, sizes)");
  checkOutputs(bySizes, {x, integer(2), ints({4}, {1, 0, 3, 1})},
               {floats({2, 3}, {2, 3, 4, 7, 8, 9}), integer(4), x});
  checkOutputs(bySizes, {x, integer(0), ints({2}, {0, 5})}, {floats({2, 0}, {}), integer(2), x});
  checkRunFails(bySizes, {x, last, ints({2}, {2, 2})}, {"the sizes in 'sizes'", "axis 1 of 'x'"});
  checkRunFails(bySizes, {x, last, ints({2}, {6, -1})}, {"must not be negative"});
}

TEST_CASE("SequenceMap runs over a sequence of any length") {
  checkOutputs(R"(
    g (float[n] x, int64[k] sizes, float factor) => (sums, scaled) {
      parts = SplitToSequence(x, sizes)
      a, b = SequenceMap(parts, factor) <body = f (part, by) => (sum, product) {
        sum = ReduceSum(part)
        product = Mul(part, by)
      }>
      sums = ConcatFromSequence<axis = 0>(a)
      scaled = ConcatFromSequence<axis = 0>(b)
    })",
               {counting({4}), ints({3}, {3, 0, 1}), floats({}, {2})},
               {floats({3}, {6, 0, 4}), floats({4}, {2, 4, 6, 8})});
}

TEST_CASE("a branch may yield a sequence") {
  const std::string model = R"(
    g (bool c, float[n] x) => (y, length) {
      list = If(c) <then_branch = a () => (s) { twice = Concat<axis = 0>(x, x)
                                                s = SequenceConstruct(twice, x) },
                    else_branch = b () => (s) { s = SequenceEmpty() }>
      negated = Neg(x)
      longer = SequenceInsert(list, negated)
      length = SequenceLength(longer)
      y = ConcatFromSequence<axis = 0>(longer)
    })";
  checkOutputs(model, {yes, counting({1})}, {floats({4}, {1, 1, 1, -1}), integer(3)});
  checkOutputs(model, {no, counting({2})}, {floats({2}, {-1, -2}), integer(1)});
}

TEST_CASE("a branch may yield an optional") {
  const std::string model = R"(
    g (bool c, float[n] x) => (has, y) {
      maybe = If(c) <then_branch = a () => (o) { negated = Neg(x)  o = Optional(negated) },
                     else_branch = b () => (o) { o = Optional() }>
      has = OptionalHasElement(maybe)
      y = If(has) <then_branch = d () => (t) { t = OptionalGetElement(maybe) },
                   else_branch = e () => (x) {}>
    })";
  CHECK(importVerified(model).remarks.empty());
  checkOutputs(model, {yes, counting({2})}, {yes, floats({2}, {-1, -2})});
  checkOutputs(model, {no, counting({2})}, {no, counting({2})});
}

TEST_CASE("a loop may carry an optional") {
  const std::string model = R"(
    g (int64 count, float[2] x) => (y) {
      none = Optional()
      maybe = Loop(count, "", none) <body = b (i, c, old) => (c, new) {
        has = OptionalHasElement(old)
        value = If(has) <then_branch = t () => (u) { v = OptionalGetElement(old)  u = Mul(v, x) },
                         else_branch = e () => (x) {}>
        new = Optional(value)
      }>
      y = OptionalGetElement(maybe)
    })";
  checkOutputs(model, {integer(3), counting({2})}, {floats({2}, {1, 8})});
  checkRunFails(model, {integer(0), counting({2})}, {"(Loop) makes 'maybe' empty"});
}

TEST_CASE("unbind, as PyTorch exports it, drops the axis") {
  for (const char *shape : {"n,2", "3,2"})
    checkOutputs(fmt::format(R"(g (float[{}] x) => (y) <int64 one = {{1}}> {{
                   rows = SplitToSequence<keepdims = 0>(x, one)
                   y = ConcatFromSequence<axis = 1, new_axis = 1>(rows) }})",
                             shape),
                 {counting({3, 2})}, {floats({2, 3}, {1, 3, 5, 2, 4, 6})});
}

TEST_CASE("sizes that are all one constant give parts of a known shape") {
  checkOutputs(R"(
    g (int64[n] repeats, float[1] x, int64 i) => (y) {
      length = Shape(repeats)
      ones = ConstantOfShape<value = int64[1] {1}>(length)
      parts = SplitToSequence(repeats, ones)
      shape = SequenceAt(parts, i)
      y = Expand(x, shape) })",
               {ints({3}, {4, 2, 5}), floats({1}, {7}), integer(1)}, {floats({2}, {7, 7})});
}

} // namespace
} // namespace modelc
