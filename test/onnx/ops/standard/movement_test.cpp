// Operators that make or move elements without computing on them.
#include "onnx/checks.h"

namespace modelc {
namespace {

constexpr int64_t least = std::numeric_limits<int64_t>::min();
constexpr int64_t most = std::numeric_limits<int64_t>::max();

Tensor vectorOf(const std::vector<double> &values) { return floats({std::ssize(values)}, values); }

TEST_CASE("Slice clamps its bounds, in both directions") {
  const auto check = [](int64_t start, int64_t end, int64_t step, const std::vector<double> &kept) {
    for (const std::string_view extent : {"5", "n"})
      checkOutputs(fmt::format(R"(
        g (float[{}] x) => (y) <int64[1] a = {{{}}}, int64[1] b = {{{}}}, int64[1] c = {{{}}}> {{
          y = Slice(x, a, b, , c)
        }})",
                               extent, start, end, step),
                   {counting({5})}, {vectorOf(kept)});
  };
  check(1, most, 3, {2, 5});
  check(-2, 9, 1, {4, 5});
  check(3, 1, 1, {});
  check(most, least, -2, {5, 3, 1});
  check(-1, -most, -3, {5, 2});
  check(4, 0, -2, {5, 3});
  check(least, most, most, {1});
}

TEST_CASE("Pad crops before it pads, in every mode") {
  const auto check = [](std::string_view mode, int before, int after,
                        const std::vector<double> &padded) {
    checkOutputs(fmt::format(R"(
      g (float[n] x) => (y) <int64[2] pads = {{{}, {}}}, float nine = {{9}}> {{
        y = Pad<mode = "{}">(x, pads, nine)
      }})",
                             before, after, mode),
                 {counting({3})}, {vectorOf(padded)});
  };
  check("constant", 2, -1, {9, 9, 1, 2});
  check("edge", 1, 2, {1, 1, 2, 3, 3, 3});
  check("reflect", 4, 1, {1, 2, 3, 2, 1, 2, 3, 2});
  check("wrap", 1, 2, {3, 1, 2, 3, 1, 2});
  check("wrap", -1, 2, {2, 3, 2, 3});
}

TEST_CASE("Reshape copies a 0, infers a -1, and refuses what does not fit") {
  const auto model = [](std::string_view shape) {
    return fmt::format("g (float[2,6] x) => (y) <int64[3] s = {{{}}}> {{ y = Reshape(x, s) }}",
                       shape);
  };
  checkOutputs(model("0, -1, 2"), {counting({2, 6})}, {counting({2, 3, 2})});
  checkRefused(model("5, -1, 1"), {"cannot reshape [2,6] to [5,-1,1]"});
  checkRefused(model("-1, -1, 1"), {"besides one -1"});
  checkRefused(model("2, 6, 0"), {"lacks that axis"});
}

TEST_CASE("axes are moved, added, dropped and repeated") {
  checkOutputs(R"(
    g (float[2,1,2] x) => (t, s, u, f, e, r) <int64[2] ends = {-1, 0}, int64[2] wide = {2, 1}, int64[3] times = {1, 1, 2}> {
      t = Transpose<perm = [2, 0, 1]>(x)  s = Squeeze(x)  u = Unsqueeze(x, ends)
      f = Flatten<axis = 3>(x)  e = Expand(x, wide)  r = Tile(x, times)
    })",
               {counting({2, 1, 2})},
               {floats({2, 2, 1}, {1, 3, 2, 4}), counting({2, 2}), counting({1, 2, 1, 2, 1}),
                counting({4, 1}), floats({2, 2, 2}, {1, 2, 1, 2, 3, 4, 3, 4}),
                floats({2, 1, 4}, {1, 2, 1, 2, 3, 4, 3, 4})});
}

TEST_CASE("DepthToSpace has two orders, and SpaceToDepth undoes the default") {
  checkOutputs(R"(
    g (float[1,8,1,1] x) => (dcr, crd, back) {
      dcr = DepthToSpace<blocksize = 2>(x)
      crd = DepthToSpace<blocksize = 2, mode = "CRD">(x)
      back = SpaceToDepth<blocksize = 2>(dcr)
    })",
               {counting({1, 8, 1, 1})},
               {floats({1, 2, 2, 2}, {1, 3, 5, 7, 2, 4, 6, 8}), counting({1, 2, 2, 2}),
                counting({1, 8, 1, 1})});
}

TEST_CASE("Split may be uneven, and Concat skips empty parts") {
  checkOutputs(R"(
    g (float[5] x, float[0] none) => (b, y) {
      a, b = Split<num_outputs = 2>(x)
      y = Concat<axis = -1>(b, none, a)
    })",
               {counting({5}), counting({0})}, {vectorOf({4, 5}), vectorOf({4, 5, 1, 2, 3})});
  checkRefused(atOpset(13, "g (float[5] x) => (a) { a, b = Split(x) }"), {"cannot be split"});
  checkRefused("g (float[2,3] a, float[3,3] b) => (y) { y = Concat<axis = 1>(a, b) }",
               {"cannot be joined"});
}

TEST_CASE("the gathers count negative indices from the end") {
  checkOutputs(
      R"(
    g (float[2,3] x, int32[2,1] i, int64[1,2] point) => (a, b, c, d) <int64 last = {-1}> {
      a = Gather<axis = 1>(x, i)  b = GatherElements<axis = 1>(x, i)
      c = GatherND(x, point)  row = Gather(x, last)  d = Gather(row, last)
    })",
      {counting({2, 3}), ints({2, 1}, {-1, 0}, DType::Int32), ints({1, 2}, {-1, 1})},
      {floats({2, 2, 1}, {3, 1, 6, 4}), floats({2, 1}, {3, 4}), vectorOf({5}), floats({}, {6})});
}

TEST_CASE("an index that is out of range is reported with its node and tensor") {
  constexpr std::string_view model =
      "g (float[n] x, int64[m] ids) => (y) { [look] y = Gather(x, ids) }";
  for (const int64_t index : {int64_t{3}, int64_t{-4}, most, least})
    checkRunFails(model, {counting({3}), ints({1}, {index})}, {"node 'look' (Gather)", "'ids'"});
  checkRunFails(model, {counting({0}), ints({1}, {0})}, {"out of range"});
  checkOutputs(model, {counting({0}), ints({0}, {})}, {counting({0})});
  checkRefused("g (float[3] x) => (y) <int64 i = {3}> { y = Gather(x, i) }", {"out of range"});
}

TEST_CASE("ReverseSequence and TensorScatter work sample by sample") {
  checkOutputs(atOpset(24, R"(
    g (float[2,3] x, int64[2] n) => (reversed, written) <float[2,2] update = {7, 8, 9, 10}> {
      reversed = ReverseSequence<batch_axis = 0, time_axis = 1>(x, n)
      written = TensorScatter<axis = 1, mode = "circular">(x, update, n)
    })"),
               {counting({2, 3}), ints({2}, {2, 3})},
               {floats({2, 3}, {2, 1, 3, 6, 5, 4}), floats({2, 3}, {8, 2, 7, 9, 10, 6})});
  checkRunFails(atOpset(24, "g (float[1,3] x, float[1,2] u, int64[1] at) => (y) { y = "
                            "TensorScatter<axis = 1>(x, u, at) }"),
                {counting({1, 3}), counting({1, 2}), ints({1}, {2})}, {"'at'", "out of range"});
}

TEST_CASE("Range counts up or down, to a limit that may be a dimension") {
  checkOutputs(R"(
    g (float[n] x) => (down, real) <int64 zero = {0}, int64 back = {-2}, float a = {1}, float b = {2}, float step = {0.4}> {
      n = Size(x)
      down = Range(n, zero, back)
      real = Range(a, b, step)
    })",
               {counting({5})}, {ints({3}, {5, 3, 1}), vectorOf({1, 1.4, 1.8})});
}

TEST_CASE("matrices of ones and zeros") {
  checkOutputs(R"(
    g (float[2,3] x, int64[3] i) => (eye, lower, hot) <int64 depth = {2}, float[2] values = {5, 7}> {
      eye = EyeLike<k = 1, dtype = 9>(x)
      lower = Trilu<upper = 0>(x)
      hot = OneHot<axis = 0>(i, depth, values)
    })",
               {counting({2, 3}), ints({3}, {0, -1, 2})},
               {bools({2, 3}, {0, 1, 0, 0, 0, 1}), floats({2, 3}, {1, 0, 0, 4, 5, 0}),
                floats({2, 3}, {7, 5, 5, 5, 7, 5})});
}

} // namespace
} // namespace modelc
