// Fused and withdrawn operators. The expected values are ONNX Runtime 1.32's.
#include "onnx/ops/microsoft/contrib_checks.h"

namespace modelc {
namespace {

TEST_CASE("ONNX Runtime's forms of Gelu") {
  checkNode({"com.microsoft.BiasGelu", {wave({2, 2}, 0), wave({2}, 1)}},
            {floats({2, 2}, {0.673141, 1.30844, 1.21426, 0.655229})});
  checkNode({"com.microsoft.FastGelu", {wave({2, 2}, 0), wave({2}, 1)}},
            {floats({2, 2}, {0.673044, 1.30821, 1.21402, 0.655137})});
  checkNode({"com.microsoft.FastGelu", {floats({2}, {-2, 1.5})}},
            {floats({2}, {-0.0454023, 1.39957})});
  checkNode({"com.microsoft.QuickGelu", {wave({3}, 0)}}, {floats({3}, {0, 0.836902, 0.345223})});
  checkNode({"com.microsoft.QuickGelu<alpha = 1.0>", {wave({3}, 0)}},
            {floats({3}, {0, 0.723337, 0.306881})});
}

TEST_CASE("FusedMatMul transposes matrices and batches") {
  checkNode({"com.microsoft.FusedMatMul<alpha = 0.5, transA = 1, transB = 1>",
             {wave({3, 2}, 0), wave({2, 3}, 1)}},
            {floats({2, 2}, {0.544583, -0.185562, 0.00469033, -0.0309681})});
  checkNode({"com.microsoft.FusedMatMul<transBatchA = 1, transBatchB = 1, transB = 1>",
             {wave({2, 2, 3}, 0), wave({2, 2, 3}, 1)}},
            {floats({2, 2, 2},
                    {0.917211, 0.571963, 0.500751, 1.2304, 0.305898, 1.63728, 0.77043, 0.709221})});
  checkNode(
      {"com.microsoft.TransposeMatMul<transA = 1, transB = 1>", {wave({3}, 0), wave({2, 3}, 1)}},
      {floats({2}, {0.917211, -0.155531})});
}

TEST_CASE("FusedConv adds Z before its activation") {
  checkNode({R"(com.microsoft.FusedConv<activation = "LeakyRelu", activation_params = [0.25]>)",
             {wave({1, 2, 3}, 0), wave({2, 2, 2}, 1), wave({2}, 2), wave({1, 2, 2}, 3)}},
            {floats({1, 2, 2}, {1.37972, 2.38887, -0.287854, -0.556135})});
  checkNode(
      {R"(com.microsoft.FusedConv<activation = "Clip", activation_params = [-0.5,0.5], pads = [1,0]>)",
       {wave({1, 2, 4}, 0), wave({1, 2, 2}, 1)}},
      {floats({1, 1, 4}, {-0.49068, 0.5, 0.5, -0.5})});
  checkNodeRefused(
      {R"(com.microsoft.FusedConv<activation = "Clip">)", {wave({1, 1, 2}, 0), wave({1, 1, 1}, 1)}},
      {"Clip takes 2 activation_params, not 0"});
  checkNodeRefused(
      {R"(com.microsoft.FusedConv<activation = "Mish">)", {wave({1, 1, 2}, 0), wave({1, 1, 1}, 1)}},
      {"'Mish'", "one of Clip"});
}

TEST_CASE("FusedGemm keeps its own alpha apart from its activation's") {
  checkNode(
      {R"(com.microsoft.FusedGemm<alpha = 2.0, transB = 1, activation = "Elu", activation_alpha = 0.5>)",
       {wave({2, 3}, 0), wave({2, 3}, 1), wave({2}, 2)}},
      {floats({2, 2}, {2.74372, -0.284339, 0.339285, 0.0819598})});
  checkNode(
      {R"(com.microsoft.FusedGemm<activation = "ScaledTanh", activation_alpha = 2.0, activation_beta = 0.5>)",
       {wave({1, 3}, 0), wave({3, 2}, 1)}},
      {floats({1, 2}, {0.94527, -0.744942})});
}

TEST_CASE("layer normalizations in the default domain, before ONNX had them") {
  checkNode({"LayerNormalization", {wave({2, 3}, 0), wave({3}, 1), wave({3}, 2)}},
            {floats({2, 3}, {-0.120065, -0.00581688, 0.582091, 1.23042, -0.107375, -0.783198}),
             floats({2, 1}, {0.495259, 0.093309}), floats({2, 1}, {2.47, 1.25768})});
  checkNode({"SimplifiedLayerNormalization", {wave({2, 3}, 0), wave({3}, 1)}},
            {floats({2, 3}, {0, 0.662545, 0.771311, 0.417009, 0.469394, -1.24241}),
             floats({2, 1}, {1.56328, 1.24911})});
}

TEST_CASE("layer normalizations with a skip connection") {
  checkNode({"com.microsoft.SkipLayerNormalization",
             {wave({2, 1, 3}, 0), wave({1, 3}, 1), wave({3}, 2), wave({3}, 3), wave({3}, 4)}},
            {floats({2, 1, 3}, {-1.00435, -1.62856, -0.323627, 0.613096, -1.46604, -1.18466}),
             floats({2, 1, 1}, {0.488249, 0.086299}), floats({2, 1, 1}, {3.12139, 1.3137}),
             floats({2, 1, 3}, {0.0846685, 0.868359, 0.51172, 0.481409, 0.755967, -0.978479})});
  checkNode({"com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 0.5>",
             {wave({1, 2, 3}, 0), wave({1, 2, 3}, 1), wave({3}, 2), wave({3}, 3)}},
            {floats({1, 2, 3}, {0.782678, -0.19453, 0.577039, -0.0144576, 0.0193524, -0.841208}),
             floats({1, 2, 1}, {0, 0}), floats({1, 2, 1}, {0.876, 0.78744}),
             floats({1, 2, 3}, {0.982591, 0.419122, 1.12618, -0.0201917, -0.0463848, -1.82638})});
  // Their default epsilon is far smaller than that of LayerNormalization.
  checkNode({"com.microsoft.SkipLayerNormalization",
             {floats({1, 1, 2}, {0.0001, 0}), floats({1, 1, 2}, {0.0001, 0}), floats({2}, {1, 1})}},
            {floats({1, 1, 2}, {0.99995, -0.99995})});
}

TEST_CASE("EmbedLayerNormalization") {
  checkNode({"com.microsoft.EmbedLayerNormalization",
             {ints({1, 2}, {2, 0}, DType::Int32), ints({1, 2}, {0, 1}, DType::Int32),
              wave({3, 3}, 2), wave({2, 3}, 3), wave({2, 3}, 4), wave({3}, 5), wave({3}, 6),
              ints({1, 2}, {1, 0}, DType::Int32)}},
            {floats({1, 2, 3}, {-1.6344, 0.722477, 0.756337, -0.511623, 0.450635, -0.521367}),
             ints({1}, {1}, DType::Int32),
             floats({1, 2, 3}, {-0.255795, -2.00972, -2.09489, 0.822354, -1.68178, 2.1677})});
  checkNode({"com.microsoft.EmbedLayerNormalization",
             {ints({2, 1}, {2, 1}, DType::Int32),
              {},
              wave({3, 3}, 2),
              wave({2, 3}, 3),
              {},
              wave({3}, 5),
              wave({3}, 6),
              {},
              ints({1, 1}, {1}, DType::Int32)}},
            {floats({2, 1, 3}, {-0.654226, 0.432524, -0.449258, 0.327669, 0.672941, -0.74755}),
             ints({2}, {0, 0}, DType::Int32)});
  checkNode({"com.microsoft.QEmbedLayerNormalization",
             {ints({1, 2}, {2, 0}, DType::Int32),
              {},
              bytes({3, 3}, 2),
              bytes({2, 3}, 3),
              {},
              bytes({3}, 5),
              bytes({3}, 6),
              ints({1, 2}, {1, 1}, DType::Int32),
              scale(0.01),
              scale(0.02),
              {},
              scale(0.03),
              scale(0.04),
              zeroPoint(120),
              zeroPoint(125),
              {},
              zeroPoint(130),
              zeroPoint(135)}},
            {floats({1, 2, 3}, {-3.29348, 1.38068, 0.602979, -0.79322, 1.29634, -1.38409}),
             ints({1}, {2}, DType::Int32)});
  const auto embedding = [](const Tensor &ids) {
    return NodeCase{"com.microsoft.EmbedLayerNormalization",
                    {ids, {}, wave({3, 3}, 0), wave({2, 3}, 1), {}, wave({3}, 2), wave({3}, 3)}};
  };
  checkNodeRefused(embedding(ints({1, 3}, {0, 1, 2}, DType::Int32)), {"3 tokens", "2 positions"});
  const NodeCase negative = embedding(ints({1, 1}, {-1}, DType::Int32));
  checkRunFails(negative.model(1), negative.givenInputs(), {"'input0' is out of range"});
}

TEST_CASE("ONNX's withdrawn experimental operators") {
  checkNode({"ImageScaler<scale = 0.5, bias = [1.0,2.0]>", {wave({1, 2, 1, 2}, 0)}, 7},
            {floats({1, 2, 1, 2}, {1, 1.49583, 2.24706, 2.19837})});
  checkNode({"Affine<alpha = 2.0, beta = 3.0>", {wave({2}, 0)}, 7}, {floats({2}, {3, 4.98333})});
  checkNode({"Scale<scale = 2.0>", {wave({2}, 0)}, 7}, {floats({2}, {0, 1.98333})});
  checkNode({"ScaledTanh<alpha = 2.0, beta = 3.0>", {wave({2}, 0)}, 7}, {floats({2}, {0, 1.9896})});
  checkNode({"ParametricSoftplus<alpha = 2.0, beta = 3.0>", {wave({2}, 0)}, 7},
            {floats({2}, {1.38629, 6.04956})});
  checkNode({"Crop<border = [1,2,0,1]>", {wave({1, 1, 4, 4}, 0)}, 7},
            {floats({1, 1, 1, 3}, {-0.5056, 0.346649, -0.99724})});
  checkNode({"Crop<border = [1,2,0,0], scale = [2,1]>", {wave({1, 1, 4, 4}, 0)}, 7},
            {floats({1, 1, 2, 1}, {-0.5056, -0.987899})});
  checkNode({"DynamicSlice", {wave({2, 3}, 0), ints({2}, {0, 1}), ints({2}, {9, -1})}, 9},
            {floats({2, 1}, {0.991665, 0.879273})});
  checkNode({"ThresholdedRelu<alpha = 0.5>", {floats({2}, {0.25, 0.75})}, 9},
            {floats({2}, {0, 0.75})});
  checkNode({"MeanVarianceNormalization<across_channels = 1>", {wave({2, 2, 1, 1}, 0)}, 8},
            {floats({2, 2, 1, 1}, {-1.3325, 1.47521, 0.0664896, -0.209203})});
  checkNode({"MeanVarianceNormalization<normalize_variance = 0>", {wave({2, 2, 1, 1}, 0)}, 8},
            {floats({2, 2, 1, 1}, {-0.247057, 0.297462, 0.247057, -0.297462})});
  checkNodeRefused({"Crop<border = [0,3,0,2]>", {wave({1, 1, 4, 4}, 0)}, 7}, {"does not fit"});
}

TEST_CASE("before opset 14, BatchNormalization trains if it lists the statistics") {
  checkNode({"BatchNormalization<momentum = 0.75>",
             {wave({3, 2}, 0), wave({2}, 1), wave({2}, 2), wave({2}, 3), floats({2}, {1, 2})},
             12},
            {floats({3, 2}, {-0.161081, -0.0881512, 0.994213, -0.39338, 1.89476, -1.10798}),
             floats({2}, {0.220289, -0.717249}), floats({2}, {0.782378, 1.67347}),
             floats({2}, {0.457795, 0.130773}), floats({2}, {2.7786, 1.20047})});
}

TEST_CASE("the last state of an empty sequence is 0") {
  checkNode({"RNN<hidden_size = 1>",
             {wave({1, 2, 1}, 0),
              wave({1, 1, 1}, 1),
              wave({1, 1, 1}, 2),
              {},
              ints({2}, {0, 1}, DType::Int32),
              wave({1, 2, 1}, 5)}},
            {floats({1, 1, 2, 1}, {0, 0.834442}), floats({1, 2, 1}, {0, 0.834442})});
  checkNode({"GRU<hidden_size = 1>",
             {wave({1, 2, 1}, 0),
              wave({1, 3, 1}, 1),
              wave({1, 3, 1}, 2),
              {},
              ints({2}, {0, 1}, DType::Int32),
              wave({1, 2, 1}, 5)}},
            {floats({1, 1, 2, 1}, {0, 0.497962}), floats({1, 2, 1}, {0, 0.497962})});
  checkNode({"LSTM<hidden_size = 1>",
             {wave({1, 2, 1}, 0),
              wave({1, 4, 1}, 1),
              wave({1, 4, 1}, 2),
              {},
              ints({2}, {0, 1}, DType::Int32),
              wave({1, 2, 1}, 5),
              wave({1, 2, 1}, 6)}},
            {floats({1, 1, 2, 1}, {0, 0.104962}), floats({1, 2, 1}, {0, 0.104962}),
             floats({1, 2, 1}, {0, 0.192443})});
}

} // namespace
} // namespace modelc
