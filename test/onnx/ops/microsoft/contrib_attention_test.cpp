// The attention operators. The expected values are ONNX Runtime 1.32's.
#include "onnx/ops/microsoft/contrib_checks.h"

#include "interpreter/interpreter.h"

namespace modelc {
namespace {

TEST_CASE("com.microsoft.Attention takes each form of mask") {
  checkNode({"com.microsoft.Attention<num_heads = 1>",
             {wave({2, 3, 2}, 0), wave({2, 3}, 1), wave({3}, 2)}},
            {floats({2, 3, 1}, {1.00507, 1.05378, 1.12244, 0.589033, 1.26864, 1.22714})});
  checkNode({"com.microsoft.Attention<num_heads = 1>",
             {wave({2, 3, 2}, 0), wave({2, 3}, 1), wave({3}, 2), ints({2}, {3, 2}, DType::Int32)}},
            {floats({2, 3, 1}, {1.00507, 1.05378, 1.12244, 0.206617, 1.21087, 1.14812})});
  checkNode(
      {"com.microsoft.Attention<num_heads = 1>",
       {wave({2, 3, 2}, 0), wave({2, 3}, 1), wave({3}, 2), ints({4}, {3, 2, 1, 0}, DType::Int32)}},
      {floats({2, 3, 1}, {1.41521, 1.42699, 1.4443, 0.206617, 1.21087, 1.14812})});
  checkNode({"com.microsoft.Attention<num_heads = 1>",
             {wave({2, 3, 2}, 0), wave({2, 3}, 1), wave({3}, 2),
              ints({2, 3}, {1, 0, 1, 0, 1, 1}, DType::Int32)}},
            {floats({2, 3, 1}, {1.06146, 1.13766, 1.24667, 1.55183, 1.60879, 1.60427})});
  checkNode(
      {"com.microsoft.Attention<num_heads = 1>",
       {wave({2, 3, 2}, 0), wave({2, 3}, 1), wave({3}, 2),
        ints({2, 3, 3}, {1, 0, 0, 0, 1, 1, 1, 0, 1, 0, 0, 1, 1, 1, 0, 1, 1, 1}, DType::Int32)}},
      {floats({2, 3, 1}, {0.124968, 1.42699, 1.24667, 1.3936, 1.21087, 1.22714})});
}

TEST_CASE("com.microsoft.Attention's attributes, bias and past") {
  checkNode({"com.microsoft.Attention<num_heads = 2, qkv_hidden_sizes = [4,4,2], scale = 0.25, "
             "mask_filter_value = -1.0>",
             {wave({1, 2, 2}, 0),
              wave({2, 10}, 1),
              wave({10}, 2),
              ints({1}, {1}, DType::Int32),
              {},
              wave({1, 2, 2, 2}, 5)}},
            {floats({1, 2, 2}, {-1.30002, 0.210394, -1.25685, 0.404694})});
  checkNode(
      {"com.microsoft.Attention<num_heads = 2, unidirectional = 1>",
       {wave({1, 2, 2}, 0), wave({2, 6}, 1), wave({6}, 2), {}, wave({2, 1, 2, 1, 1}, 4)}},
      {floats({1, 2, 2}, {-0.269234, 0.166986, -0.219762, 0.118311}),
       floats({2, 1, 2, 3, 1}, {-0.756802, 0.738738, 1.13985, -0.550686, -0.550731, -1.09586,
                                -0.980936, 0.169429, -0.374873, 0.435365, -0.101393, 0.0271516})});
  checkNode(
      {"com.microsoft.QAttention<num_heads = 1>",
       {bytes({1, 2, 2}, 0), signedBytes({2, 3}, 1), wave({3}, 2), scale(0.02),
        floats({3}, {0.01, 0.02, 0.03}), ints({1}, {2}, DType::Int32), zeroPoint(120),
        ints({3}, {1, -2, 3}, DType::Int8), wave({2, 1, 1, 1, 1}, 8)}},
      {floats({1, 2, 1}, {-0.298894, -0.288342}),
       floats({2, 1, 1, 3, 1}, {0.989358, -0.282636, -0.0558361, -0.271761, -0.352283, 1.27012})});
}

TEST_CASE("MultiHeadAttention") {
  checkNode({"com.microsoft.MultiHeadAttention<num_heads = 2>",
             {wave({1, 2, 4}, 0), wave({1, 3, 4}, 1), wave({1, 3, 2}, 2), wave({10}, 3),
              ints({1, 3}, {1, 0, 1}, DType::Int32)}},
            {floats({1, 2, 2}, {-0.878402, 0.605294, -0.686056, 0.606512})});
  checkNode(
      {"com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>",
       {wave({1, 2, 2}, 0),
        wave({1, 2, 2}, 1),
        wave({1, 2, 2}, 2),
        wave({6}, 3),
        {},
        wave({1, 1, 2, 3}, 5),
        wave({1, 2, 1, 1}, 6),
        wave({1, 2, 1, 1}, 7)}},
      {floats({1, 2, 2}, {0.099708, 0.508021, 0.172644, 0.40109}),
       floats({1, 2, 3, 1}, {-0.279415, 0.474992, 0.632064, 0.988168, -0.0949287, -1.08036}),
       floats({1, 2, 3, 1}, {0.656987, -0.0283943, -0.352775, 0.662969, 0.468755, -0.00118357})});
  checkNode({"com.microsoft.MultiHeadAttention<num_heads = 1, mask_filter_value = -3.0>",
             {wave({1, 2, 2}, 0),
              wave({1, 2, 2}, 1),
              wave({1, 2, 2}, 2),
              {},
              ints({1}, {1}, DType::Int32),
              wave({1, 1, 2, 2}, 5)}},
            {floats({1, 2, 2}, {0.880462, -0.57161, 0.85181, -0.61312}),
             floats({1, 1, 2, 2}, {0.841471, 0.42738, 0.998543, -0.558052}),
             floats({1, 1, 2, 2}, {0.909297, -0.529836, 0.584917, -0.999774}),
             floats({1, 1, 2, 2}, {-0.65924, -2.98646, -0.279627, -1.81491})});
  // Keys and values from a cache have their bias already.
  checkNode({"com.microsoft.MultiHeadAttention<num_heads = 2>",
             {wave({1, 1, 4}, 0), wave({1, 2, 3, 2}, 1), wave({1, 2, 3, 2}, 2), wave({12}, 3)}},
            {floats({1, 1, 4}, {0.258362, -0.369298, 0.13671, 0.314228})});
}

TEST_CASE("MultiHeadAttention's packed inputs are its separate ones, interleaved by head") {
  const Tensors parts{wave({1, 3, 4}, 0), wave({1, 3, 4}, 1), wave({1, 3, 4}, 2)};
  const auto packedFrom = [&](int64_t first) {
    std::vector<double> elements;
    for (int64_t head = 0; head < 6; ++head)
      for (int64_t part = first; part < 3; ++part)
        elements.insert(elements.end(),
                        {parts[part].realAt(2 * head), parts[part].realAt((2 * head) + 1)});
    return floats({1, 3, 2, 3 - first, 2}, elements);
  };
  const NodeCase separate{"com.microsoft.MultiHeadAttention<num_heads = 2>",
                          {parts[0], parts[1], parts[2]}};
  const Tensors expected = interpret(importVerified(separate.model(1)), parts);
  checkNode({separate.operation, {packedFrom(0)}}, expected);
  checkNode({separate.operation, {parts[0], packedFrom(1)}}, expected);
}

TEST_CASE("RotaryEmbedding turns halves or neighbours, of whole heads or of their first features") {
  checkNode({"com.microsoft.RotaryEmbedding",
             {wave({1, 2, 4}, 0), ints({1}, {1}), wave({3, 2}, 2), wave({3, 2}, 3)}},
            {floats({1, 2, 4}, {0.181082, -0.78422, 0.289015, -0.914606, -1.6385, -1.4904,
                                -0.0269545, -0.500363})});
  checkNode({"com.microsoft.RotaryEmbedding<interleaved = 1>",
             {wave({1, 2, 1, 4}, 0), ints({1, 1}, {2}), wave({3, 2}, 2), wave({3, 2}, 3)}},
            {floats({1, 2, 1, 4}, {0.929876, -0.792361, -0.151652, 0.689758, -1.63658, -0.0285926,
                                   -1.49141, -0.50241})});
  checkNode({"com.microsoft.RotaryEmbedding<num_heads = 2, rotary_embedding_dim = 2>",
             {wave({1, 1, 8}, 0), ints({1, 1}, {1}), wave({3, 1}, 2), wave({3, 1}, 3)}},
            {floats({1, 1, 8}, {0.991589, -0.52542, 0.494113, 0.396741, -1.46188, -0.351443,
                                -0.998137, 0.998858})});
}

TEST_CASE("the variants of attention that modelc lacks are refused") {
  const auto attention = [](const std::string &attribute, const std::optional<Tensor> &mask) {
    return NodeCase{"com.microsoft.Attention<num_heads = 1" + attribute + ">",
                    {wave({1, 2, 2}, 0), wave({2, 6}, 1), wave({6}, 2), mask}};
  };
  checkNodeRefused(attention(", do_rotary = 1", {}), {"does not implement do_rotary"});
  checkNodeRefused(attention(", past_present_share_buffer = 1", {}), {"past_present_share_buffer"});
  checkNodeRefused(attention(", qkv_hidden_sizes = [2,2,4]", {}), {"6 columns", "[2,2,4]"});
  checkNodeRefused(attention("", filled({1, 1, 2, 2}, 1, DType::Int32)), {"mask of rank 4"});
  checkNodeRefused(attention("", filled({5}, 1, DType::Int32)), {"one or two entries"});
  checkNodeRefused({"com.microsoft.MultiHeadAttention<num_heads = 1, unidirectional = 1>",
                    {wave({1, 2, 2}, 0), wave({1, 3, 2}, 1), wave({1, 3, 2}, 2)}},
                   {"as many new keys as queries"});
  for (const std::string name : {"com.microsoft.PagedAttention", "com.microsoft.MoE"})
    checkNodeRefused({name, {wave({1}, 0)}},
                     {name, "before ONNX Runtime optimized or quantized it"});
}

TEST_CASE("a row of ONNX's Attention that sees no key is 0") {
  checkNode({"Attention",
             {wave({1, 2, 2, 2}, 0), wave({1, 1, 3, 2}, 1), wave({1, 1, 3, 1}, 2),
              bools({2, 3}, {0, 0, 0, 1, 0, 1})},
             23},
            {floats({1, 2, 2, 1}, {0, 0.788205, 0, 0.754236})});
  checkNode({"Attention<is_causal = 1>",
             {wave({1, 2, 2, 2}, 0), wave({1, 1, 3, 2}, 1), wave({1, 1, 3, 1}, 2),
              bools({2, 3}, {0, 1, 1, 1, 1, 1})},
             23},
            {floats({1, 2, 2, 1}, {0, 0.269124, 0, 0.465241})});
  checkNode({"Attention",
             {wave({1, 2, 2, 2}, 0),
              wave({1, 1, 3, 2}, 1),
              wave({1, 1, 3, 1}, 2),
              {},
              {},
              {},
              ints({1}, {0})},
             24},
            {floats({1, 2, 2, 1}, {0, 0, 0, 0})});
  checkOutputs(atOpset(23, R"(g (float[1,2,8] q, float[1,n,4] k) => (y) {
                 y = Attention<q_num_heads = 4, kv_num_heads = 2>(q, k, k) })"),
               {wave({1, 2, 8}, 0), wave({1, 0, 4}, 1)}, {filled({1, 2, 8}, 0)});
}

TEST_CASE("with nonpad_kv_seqlen, the last causal query sees the last key") {
  checkNode({"Attention<is_causal = 1>",
             {wave({1, 1, 2, 2}, 0),
              wave({1, 1, 4, 2}, 1),
              wave({1, 1, 4, 1}, 2),
              {},
              {},
              {},
              ints({1}, {3})},
             24},
            {floats({1, 1, 2, 1}, {0.428899, 0.347603})});
}

} // namespace
} // namespace modelc
