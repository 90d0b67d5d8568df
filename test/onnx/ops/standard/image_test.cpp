// Convolution, pooling and resampling.
#include "onnx/checks.h"

namespace modelc {
namespace {

Tensor line(const std::vector<double> &values) {
  return floats({1, 1, std::ssize(values)}, values);
}

/// Applies `call` to the image x = [1, 2, ... length], once of fixed and once of dynamic length.
void checkOnLine(std::string_view constants, std::string_view call, int64_t length,
                 const std::vector<double> &expected, int opset = 20) {
  for (const std::string &extent : {std::to_string(length), std::string("n")})
    checkOutputs(atOpset(opset, fmt::format("g (float[1,1,{}] x) => (y) <{}> {{ y = {} }}", extent,
                                            constants, call)),
                 {counting({1, 1, length})}, {line(expected)});
}

TEST_CASE("Conv pads as auto_pad says") {
  const auto check = [](std::string_view attributes, const std::vector<double> &expected) {
    checkOnLine("float[1,1,2] w = {10, 1}", fmt::format("Conv<{}>(x, w)", attributes), 5, expected);
  };
  check(R"(auto_pad = "SAME_UPPER", strides = [2])", {12, 34, 50});
  check(R"(auto_pad = "SAME_LOWER", strides = [2])", {1, 23, 45});
  check(R"(auto_pad = "VALID", strides = [2])", {12, 34});
  check(R"(auto_pad = "SAME_LOWER", strides = [5])", {12});
  check("dilations = [3], pads = [1, 0]", {3, 14, 25});
}

TEST_CASE("Conv keeps its groups apart, and checks its operands") {
  checkOutputs(
      "g (float[1,4,1] x, float[2,2,1] w, float[2] b) => (y) { y = Conv<group = 2>(x, w, b) }",
      {counting({1, 4, 1}), counting({2, 2, 1}), floats({2}, {100, 200})},
      {floats({1, 2, 1}, {105, 225})});
  checkRefused("g (float[1,4,5] x, float[4,4,1] w, float[16] b) => (y) { y = Conv(x, w, b) }",
               {"(Conv)", "bias 'b' must have shape [4], not [16]"});
  checkRefused("g (float[1,3,5] x, float[4,4,1] w) => (y) { y = Conv(x, w) }", {"3 channels"});
}

TEST_CASE("ConvTranspose adds overlapping copies of the filter") {
  const auto check = [](std::string_view attributes, const std::vector<double> &expected) {
    checkOnLine("float[1,1,3] w = {1, 10, 100}", fmt::format("ConvTranspose<{}>(x, w)", attributes),
                2, expected);
  };
  check("strides = [2]", {1, 10, 102, 20, 200});
  check("strides = [2], pads = [1, 0], output_padding = [1]", {10, 102, 20, 200, 0});
  check("dilations = [2]", {1, 2, 10, 20, 100, 200});
  check(R"(strides = [2], auto_pad = "SAME_UPPER")", {1, 10, 102, 20});
  check("strides = [2], output_shape = [4]", {10, 102, 20, 200});
  checkOutputs("g (float[1,2,1] x, float[2,2,1] w, float[4] b) => (y) { y = ConvTranspose<group = "
               "2>(x, w, b) }",
               {counting({1, 2, 1}), counting({2, 2, 1}), counting({4})},
               {floats({1, 4, 1}, {2, 4, 9, 12})});
}

TEST_CASE("Col2Im adds overlapping blocks") {
  checkOutputs("g (float[1,2,2] x) => (y) <int64[1] size = {3}, int64[1] block = {2}> { y = "
               "Col2Im(x, size, block) }",
               {counting({1, 2, 2})}, {line({1, 5, 4})});
}

TEST_CASE("DeformConv reads between the pixels") {
  checkOnLine(
      "float[1,1,1] w = {2}, float[1,1,3] by = {0.5, -1, 0.5}, float[1,1,3] mask = {1, 10, 1}",
      "DeformConv(x, w, by, , mask)", 3, {3, 20, 3});
}

TEST_CASE("a pool's overhang under ceil_mode never counts") {
  const auto check = [](std::string_view attributes, const std::vector<double> &expected) {
    checkOnLine("",
                fmt::format("AveragePool<kernel_shape = [3], strides = [2], {}>(x)", attributes), 4,
                expected);
  };
  check("pads = [1, 1]", {1.5, 3});
  check("pads = [1, 1], ceil_mode = 1", {1.5, 3, 4});
  check("pads = [1, 1], ceil_mode = 1, count_include_pad = 1", {1, 3, 2});
  // A third window would start in the padding.
  check("pads = [0, 2], ceil_mode = 1, count_include_pad = 1", {2, 7.0 / 3});
}

TEST_CASE("a lone window may be larger than its axis, as in ONNX Runtime") {
  checkOnLine("", "MaxPool<kernel_shape = [3], strides = [3]>(x)", 2, {2});
  checkOnLine("", "AveragePool<kernel_shape = [5], strides = [4]>(x)", 2, {1.5});
  checkOnLine("", "LpPool<kernel_shape = [5], strides = [4], p = 1>(x)", 2, {3});
  const char *counted = "AveragePool<kernel_shape = [5], strides = [4], count_include_pad = 1>(x)";
  checkOnLine("", counted, 2, {0.6}, 11);
  checkOnLine("", counted, 2, {1.5}, 19);
  checkRefused("g (float[1,1,2] x) => (y) { y = MaxPool<kernel_shape = [5], strides = [3]>(x) }",
               {"does not fit"});
  checkRefused("g (float[1,1,2] x, float[1,1,3] w) => (y) { y = Conv<strides = [3]>(x, w) }",
               {"does not fit"});
}

TEST_CASE("a window of a billion taps visits only those in its image") {
  const std::string huge = "kernel_shape = [1000000001], pads = [500000000, 500000000]";
  checkOnLine("", "AveragePool<" + huge + ">(x)", 3, {2, 2, 2});
  checkOnLine("", "LpPool<p = 1, " + huge + ">(x)", 3, {6, 6, 6});
  checkOnLine("", "MaxPool<kernel_shape = [500000001], dilations = [2], pads = [1000000000, 0]>(x)",
              3, {1, 2, 3});
  checkOnLine(
      "", "LpPool<p = 1, kernel_shape = [500000001], dilations = [2], pads = [0, 1000000000]>(x)",
      5, {9, 6, 8, 4, 5});
}

TEST_CASE("MaxPool ignores its own padding, but not that of a Pad") {
  checkOutputs(R"(
    g (float[1,1,2] x) => (own, padded) <int64[6] pads = {0, 0, 1, 0, 0, 0}> {
      own = MaxPool<kernel_shape = [2], pads = [1, 0]>(x)
      wider = Pad(x, pads)
      padded = MaxPool<kernel_shape = [2]>(wider)
    })",
               {line({-3, -2})}, {line({-3, -2}), line({0, -2})});
}

TEST_CASE("MaxPool's indices count through the whole image, in either order") {
  checkOutputs(R"(
    g (float[1,2,2,2] x) => (rows, columns) {
      a, rows = MaxPool<kernel_shape = [2, 2]>(x)
      b, columns = MaxPool<kernel_shape = [2, 2], storage_order = 1>(x)
    })",
               {floats({1, 2, 2, 2}, {0, 9, 9, 0, 0, 0, 5, 0})},
               {ints({1, 2, 1, 1}, {1, 6}), ints({1, 2, 1, 1}, {2, 5})});
}

TEST_CASE("norms and global pools") {
  checkOnLine("", "LpPool<kernel_shape = [2], p = 1>(x)", 3, {3, 5});
  checkOnLine("", "GlobalLpPool(x)", 24, {70});
  checkOnLine("", "GlobalMaxPool(x)", 3, {3});
}

void checkResize(std::string_view attributes, int64_t from, const std::vector<double> &expected) {
  checkOnLine(fmt::format("int64[1] size = {{{}}}", expected.size()),
              fmt::format("Resize<axes = [2], {}>(x, , , size)", attributes), from, expected);
}

TEST_CASE("linear Resize in each coordinate mode") {
  const auto check = [](std::string_view mode, int64_t from, const std::vector<double> &expected) {
    checkResize(fmt::format(R"(mode = "linear", coordinate_transformation_mode = "{}")", mode),
                from, expected);
  };
  check("half_pixel", 2, {1, 1.25, 1.75, 2});
  check("asymmetric", 2, {1, 1.5, 2, 2});
  check("align_corners", 2, {1, 4.0 / 3, 5.0 / 3, 2});
  check("half_pixel", 4, {2.5});
  check("pytorch_half_pixel", 4, {1});
}

TEST_CASE("Resize rounds, filters and crops as it is told") {
  checkResize(R"(nearest_mode = "round_prefer_floor")", 4, {1, 3});
  checkResize(R"(nearest_mode = "round_prefer_ceil")", 4, {2, 4});
  checkResize(R"(nearest_mode = "floor")", 2, {1, 1, 1, 2});
  checkResize(R"(mode = "nearest")", 2, {1, 1, 1, 2, 2, 2});
  // The weights are 1, 3, 3, 1 with antialiasing, and -3, 19, 19, -3 for the cubic.
  checkResize(R"(mode = "linear", antialias = 1)", 4, {13.0 / 8, 27.0 / 8});
  checkResize(R"(mode = "cubic")", 4, {45.0 / 32, 115.0 / 32});
  checkResize(R"(mode = "cubic", exclude_outside = 1)", 4, {48.0 / 35, 127.0 / 35});
  checkOnLine("float[2] roi = {0.25, 1.25}, int64[1] size = {3}",
              R"(Resize<axes = [2], mode = "linear", extrapolation_value = 9.0,
                        coordinate_transformation_mode = "tf_crop_and_resize">(x, roi, , size))",
              3, {1.5, 2.5, 9});
}

TEST_CASE("scales are as exact as their float32, and old opsets are asymmetric") {
  checkOnLine(
      "float[3] s = {1, 1, 0.7}",
      R"(Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(x, , s))",
      10, {1, 2, 3, 5, 6, 8, 9});
  checkOnLine("float[3] s = {1, 1, 2}", R"(Upsample<mode = "linear">(x, s))", 2, {1, 1.5, 2, 2}, 9);
}

TEST_CASE("GridSample pads in three ways") {
  const auto check = [](std::string_view attributes, const std::vector<double> &expected) {
    checkOnLine("float[1,4,1] grid = {-1, 0.5, 2, 1e30}",
                fmt::format("GridSample<{}>(x, grid)", attributes), 3, expected);
  };
  check(R"(padding_mode = "zeros")", {0.5, 2.75, 0, 0});
  check(R"(padding_mode = "border", align_corners = 1)", {1, 2.5, 3, 3});
  check(R"(padding_mode = "border", mode = "nearest")", {1, 3, 3, 3});
  checkOnLine("float[1,2,1] grid = {1.5, -3}",
              R"(GridSample<padding_mode = "reflection", align_corners = 1>(x, grid))", 3,
              {2.5, 3});
}

TEST_CASE("AffineGrid maps the centers of the pixels") {
  checkOutputs("g (float[1,2,3] theta) => (y) <int64[4] size = {1, 1, 1, 2}> { y = "
               "AffineGrid(theta, size) }",
               {counting({1, 2, 3})}, {floats({1, 1, 2, 2}, {2.5, 4, 3.5, 8})});
}

TEST_CASE("RoiAlign averages samples from the image that a box belongs to") {
  const auto model = [](int samples) {
    return fmt::format(R"(
      g (float[2,1,2,2] x, int64[1] owner) => (y) <float[1,4] box = {{0.5, 0.5, 1.5, 1}}> {{
        y = RoiAlign<sampling_ratio = {}>(x, box, owner)
      }})",
                       samples);
  };
  checkOutputs(model(2), {counting({2, 1, 2, 2}), ints({1}, {1})}, {floats({1, 1, 1, 1}, {6})});
  checkRunFails(model(2), {counting({2, 1, 2, 2}), ints({1}, {2})}, {"'owner'"});
  checkRefused(model(-1), {"sampling_ratio"});
}

} // namespace
} // namespace modelc
