#include "onnx/checks.h"

namespace modelc {
namespace {

Tensor bytes(Extents extents, const std::vector<int64_t> &values) {
  return ints(std::move(extents), values, DType::UInt8);
}

TEST_CASE("quantizing rounds ties to even before it adds the zero point, and saturates") {
  checkOutputs(
      "g (float[5] x) => (y) <float s = {2}, int8 z = {1}> { y = QuantizeLinear(x, s, z) }",
      {floats({5}, {1, 3, 5, 1000, -inf})}, {ints({5}, {1, 3, 3, 127, -128}, DType::Int8)});
}

TEST_CASE("scales may be per axis or per block") {
  checkOutputs(atOpset(21, R"(
    g (uint8[2,3] x) => (rows, blocks) <float[2] s = {1, 10}, uint8[2] z = {2, 0}, float[2,2] b = {1, 2, 3, 4}> {
      rows = DequantizeLinear<axis = 0>(x, s, z)
      blocks = DequantizeLinear<block_size = 2>(x, b)
    })"),
               {bytes({2, 3}, {1, 2, 3, 4, 5, 6})},
               {floats({2, 3}, {-1, 0, 1, 40, 50, 60}), floats({2, 3}, {1, 2, 6, 12, 15, 24})});
  checkRefused("g (uint8[2,3] x, float[2] s) => (y) { y = DequantizeLinear(x, s) }",
               {"must have shape [3]"});
}

TEST_CASE("a dynamic range always includes zero") {
  constexpr std::string_view model =
      "g (float[2] x) => (y, s, z) { y, s, z = DynamicQuantizeLinear(x) }";
  checkOutputs(model, {floats({2}, {-10, 500})},
               {bytes({2}, {0, 255}), floats({}, {2}), bytes({}, {5})});
  checkOutputs(model, {floats({2}, {51, 255})},
               {bytes({2}, {51, 255}), floats({}, {1}), bytes({}, {0})});
  checkOutputs(model, {filled({2}, 0)}, {bytes({2}, {0, 0}), floats({}, {1}), bytes({}, {0})});
}

TEST_CASE("integer products subtract zero points by row and by column") {
  checkOutputs(
      R"(
    g (uint8[2,2] a) => (sums, y) <uint8[2] z = {1, 3}, float one = {1}, float[2] s = {1, 0.5}, uint8 ten = {10}> {
      sums = MatMulInteger(a, a, z, z)
      y = QLinearMatMul(a, one, z, a, s, z, one, ten)
    })",
      {bytes({2, 2}, {1, 3, 5, 201})},
      {ints({2, 2}, {8, 396, 792, 39204}, DType::Int32), bytes({2, 2}, {18, 208, 255, 255})});
}

TEST_CASE("an integer convolution pads with the zero point") {
  checkOutputs(R"(
    g (uint8[1,1,2] x) => (sums, y)
    <uint8[1,1,2] w = {3, 5}, uint8 ten = {10}, uint8 two = {2}, float one = {1}, float half = {0.5}, int32[1] b = {1}> {
      sums = ConvInteger<pads = [1, 0]>(x, w, ten, two)
      y = QLinearConv<pads = [1, 0]>(x, one, ten, w, half, two, one, ten, b)
    })",
               {bytes({1, 1, 2}, {11, 8})},
               {ints({1, 1, 2}, {3, -5}, DType::Int32), bytes({1, 1, 2}, {12, 8})});
}

} // namespace
} // namespace modelc
