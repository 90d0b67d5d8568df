// MatMulNBits and GatherBlockQuantized. The expected values are ONNX Runtime 1.32's.
#include "onnx/ops/microsoft/contrib_checks.h"

#include <catch2/generators/catch_generators.hpp>
#include <fmt/format.h>

namespace modelc {
namespace {

NodeCase product(int64_t bits, const std::string &more = "") {
  return {fmt::format("com.microsoft.MatMulNBits<K = 24, N = 2, bits = {}, block_size = 16{}>",
                      bits, more),
          {eighths({1, 24}, 3), steppedBytes({2, 2, 2 * bits}, 37), eighths({2, 2}, 5)}};
}

TEST_CASE("MatMulNBits unpacks each width, whether its weights are inputs or constants") {
  using Reals = std::vector<double>;
  const auto [bits, symmetric, shifted] = GENERATE(table<int64_t, Reals, Reals>({
      {2, {0.296875, -3.703125}, {0.484375, -4.765625}},
      {4, {-0.703125, -7.34375}, {2.296875, -9.53125}},
      {8, {-84.48438, 134.5781}, {12.82812, 99.89062}},
  }));
  NodeCase node = product(bits);
  checkNode(node, {floats({1, 2}, symmetric)});
  node.inputs.emplace_back(steppedBytes({2, bits == 8 ? 2 : 1}, 91, 6));
  checkNode(node, {floats({1, 2}, shifted)});

  const ImportOptions weights{
      .constants = {{"input1", *node.inputs[1]}, {"input3", *node.inputs[3]}}};
  checkOutputs(importVerified(node.model(1), weights), {*node.inputs[0], *node.inputs[2]},
               {floats({1, 2}, shifted)});
}

TEST_CASE("MatMulNBits rounds its rows to int8 only at accuracy_level 4") {
  const auto atLevel = [](int level) {
    return NodeCase{fmt::format("com.microsoft.MatMulNBits<K = 32, N = 2, block_size = 16, "
                                "accuracy_level = {}>",
                                level),
                    {eighths({1, 32}, 3), steppedBytes({2, 2, 8}, 37), eighths({4}, 5)}};
  };
  checkNode(atLevel(4), {floats({1, 2}, {-1.597441, -13.23524})});
  checkNode(atLevel(GENERATE(0, 1, 2, 3)), {floats({1, 2}, {-1.640625, -13.25})});
}

TEST_CASE("MatMulNBits takes real zero points, a list of blocks and a bias") {
  NodeCase node = product(4);
  std::vector<int64_t> blocks(24);
  std::fill(blocks.begin() + 16, blocks.end(), 1);
  node.inputs.insert(node.inputs.end(),
                     {filled({2, 2}, 8), ints({24}, blocks, DType::Int32), floats({2}, {1, 2})});
  checkNode(node, {floats({1, 2}, {0.296875, -5.34375})});
}

TEST_CASE("MatMulNBits refuses what it cannot mean") {
  checkNodeRefused(product(3), {"bits must be 2, 4 or 8"});
  checkNodeRefused(product(4, ", weight_prepacked = 1"), {"packed for ONNX Runtime's GPU"});
  NodeCase node = product(4);
  node.inputs[2] = eighths({3}, 1);
  checkNodeRefused(node, {"scales", "[2,2]"});
  node.inputs[0] = eighths({1, 23}, 1);
  checkNodeRefused(node, {"K is 24", "23"});
}

TEST_CASE("GatherBlockQuantized dequantizes the rows that it picks") {
  const auto model = [](std::string_view zeroPoints) {
    return fmt::format(R"(
      g (uint8[3,16] table, int64[2] ids, float[3,2] scales, uint8[3,1] zeros) => (y)
      <int64[2] shown = {{3, 28}}> {{
        rows = com.microsoft.GatherBlockQuantized<block_size = 16>(table, ids, scales{})
        y = Gather<axis = 1>(rows, shown) }})",
                       zeroPoints);
  };
  Tensors inputs{steppedBytes({3, 16}, 37), ints({2}, {-1, 1}), eighths({3, 2}, 5),
                 steppedBytes({3, 1}, 91, 6)};
  checkOutputs(model(""), inputs, {floats({2, 2}, {-2.5, 0, -0.25, -1.75})});
  checkOutputs(model(", zeros"), inputs, {floats({2, 2}, {0, 0, 1.5, 0})});
  inputs[1] = ints({2}, {0, 3});
  checkRunFails(model(""), inputs, {"'ids' is out of range"});
}

} // namespace
} // namespace modelc
