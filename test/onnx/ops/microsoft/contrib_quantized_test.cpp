// The operators of ONNX Runtime's quantizers. The expected values are ONNX Runtime 1.32's.
#include "onnx/ops/microsoft/contrib_checks.h"

namespace modelc {
namespace {

TEST_CASE("products that quantize or scale on the way") {
  checkNode({"com.microsoft.DynamicQuantizeMatMul",
             {wave({2, 3}, 0), signedBytes({3, 2}, 1), floats({2}, {0.01, 0.02}),
              ints({2}, {1, -2}, DType::Int8), wave({2}, 4)}},
            {floats({2, 2}, {-0.167882, -1.41002, -0.081045, -0.383247})});
  checkNode({"com.microsoft.MatMulIntegerToFloat",
             {bytes({2, 3}, 0),
              signedBytes({3, 2}, 1),
              scale(0.02),
              floats({2}, {0.01, 0.03}),
              zeroPoint(120),
              {},
              wave({2}, 6)}},
            {floats({2, 2}, {0.620784, -0.817832, 0.697784, 1.09137})});
}

TEST_CASE("QGemm gives bytes or floats") {
  checkNode({"com.microsoft.QGemm<alpha = 0.5, transA = 1, transB = 1>",
             {bytes({3, 2}, 0), scale(0.02), zeroPoint(120), signedBytes({2, 3}, 3),
              floats({2}, {0.01, 0.03}), ints({2}, {1, -2}, DType::Int8),
              ints({2}, {100, -700}, DType::Int32)}},
            {floats({2, 2}, {-0.3384, 0.219, -0.0169, -2.2284})});
  checkNode({"com.microsoft.QGemm<transA = 1, transB = 1>",
             {bytes({3, 2}, 0), scale(0.02), zeroPoint(120), signedBytes({2, 3}, 3),
              floats({2}, {0.01, 0.03}), ints({2}, {1, -2}, DType::Int8),
              ints({2}, {100, -700}, DType::Int32), scale(0.013), zeroPoint(100)}},
            {ints({2, 2}, {48, 134, 97, 0}, DType::UInt8)});
}

TEST_CASE("DynamicQuantizeLSTM quantizes its input and each hidden state") {
  checkNode({R"(com.microsoft.DynamicQuantizeLSTM<hidden_size = 2, direction = "bidirectional">)",
             {wave({2, 1, 3}, 0),
              signedBytes({2, 3, 8}, 1),
              signedBytes({2, 2, 8}, 2),
              wave({2, 16}, 3),
              {},
              wave({2, 1, 2}, 5),
              wave({2, 1, 2}, 6),
              {},
              floats({2}, {0.01, 0.02}),
              ints({2}, {1, 0}, DType::Int8),
              floats({2}, {0.03, 0.015}),
              ints({2}, {0, -2}, DType::Int8)}},
            {floats({2, 2, 1, 2}, {-0.0592155, 0.773292, -0.516301, -0.00761185, -0.00973749,
                                   0.704395, -0.48358, 0.0358501}),
             floats({2, 1, 2}, {-0.00973749, 0.704395, -0.516301, -0.00761185}),
             floats({2, 1, 2}, {-0.0116701, 1.7477, -0.794426, -0.021745})});
  checkNode({"com.microsoft.DynamicQuantizeLSTM<hidden_size = 1>",
             {wave({2, 1, 2}, 0),
              signedBytes({1, 2, 4}, 1),
              signedBytes({1, 1, 4}, 2),
              {},
              {},
              {},
              {},
              {},
              floats({1, 4}, {0.01, 0.02, 0.03, 0.04}),
              ints({1, 4}, {0, 0, 0, 0}, DType::Int8),
              floats({1, 4}, {0.04, 0.03, 0.02, 0.01}),
              ints({1, 4}, {0, 0, 0, 0}, DType::Int8)}},
            {floats({2, 1, 1, 1}, {0.145639, 0.0434951})});
}

TEST_CASE("the pointwise QLinear operators") {
  checkNode({"com.microsoft.QLinearAdd",
             {bytes({2, 2}, 0), scale(0.021), zeroPoint(120), bytes({2}, 3), scale(0.034),
              zeroPoint(135), scale(0.013), zeroPoint(100)}},
            {ints({2, 2}, {116, 36, 162, 0}, DType::UInt8)});
  checkNode({"com.microsoft.QLinearMul",
             {bytes({2, 2}, 0), scale(0.021), zeroPoint(120), bytes({2, 1}, 3), scale(0.034),
              zeroPoint(135), scale(0.013), zeroPoint(100)}},
            {ints({2, 2}, {100, 104, 0, 0}, DType::UInt8)});
  checkNode({"com.microsoft.QLinearSigmoid",
             {bytes({4}, 0), scale(0.021), zeroPoint(120), scale(0.013), zeroPoint(100)}},
            {ints({4}, {142, 162, 153, 151}, DType::UInt8)});
  checkNode({"com.microsoft.QLinearLeakyRelu<alpha = 0.25>",
             {bytes({4}, 0), scale(0.021), zeroPoint(120), scale(0.013), zeroPoint(100)}},
            {ints({4}, {113, 208, 160, 150}, DType::UInt8)});
  checkNode({"com.microsoft.QLinearWhere",
             {bools({3}, {1, 0, 1}), bytes({3}, 1), scale(0.021), zeroPoint(120), bytes({3}, 4),
              scale(0.034), zeroPoint(135), scale(0.013), zeroPoint(100)}},
            {ints({3}, {194, 0, 208}, DType::UInt8)});
  checkNode({"com.microsoft.QLinearConcat<axis = 1>",
             {scale(0.013), zeroPoint(100), bytes({2, 1}, 2), scale(0.021), zeroPoint(120),
              bytes({2, 2}, 5), scale(0.034), zeroPoint(135)}},
            {ints({2, 3}, {200, 0, 144, 63, 0, 236}, DType::UInt8)});
}

TEST_CASE("QLinearSoftmax has the rows of the opset that it names") {
  checkNode({"com.microsoft.QLinearSoftmax<axis = 1, opset = 12>",
             {bytes({1, 2, 2}, 0), scale(0.021), zeroPoint(120), scale(0.00390625), zeroPoint(0)}},
            {ints({1, 2, 2}, {32, 112, 59, 52}, DType::UInt8)});
  checkNode({"com.microsoft.QLinearSoftmax<axis = 1, opset = 13>",
             {bytes({1, 2, 2}, 0), scale(0.021), zeroPoint(120), scale(0.00390625), zeroPoint(0)}},
            {ints({1, 2, 2}, {90, 174, 166, 82}, DType::UInt8)});
}

TEST_CASE("quantized pools and convolutions, with channels first or last") {
  checkNode({"com.microsoft.QLinearGlobalAveragePool<channels_last = 0>",
             {bytes({1, 2, 2, 3}, 0), scale(0.021), zeroPoint(120), scale(0.013), zeroPoint(100)}},
            {ints({1, 2, 1, 1}, {141, 109}, DType::UInt8)});
  checkNode({"com.microsoft.QLinearGlobalAveragePool<channels_last = 1>",
             {bytes({1, 2, 2, 3}, 0), scale(0.021), zeroPoint(120), scale(0.013), zeroPoint(100)}},
            {ints({1, 1, 1, 3}, {86, 190, 99}, DType::UInt8)});
  checkNode(
      {"com.microsoft.QLinearAveragePool<channels_last = 1, kernel_shape = [2], pads = [1,0]>",
       {bytes({1, 3, 2}, 0), scale(0.021), zeroPoint(120), scale(0.013), zeroPoint(100)}},
      {ints({1, 3, 2}, {113, 208, 136, 179, 178, 84}, DType::UInt8)});
  // The last window overhangs the image, and is divided by its whole size.
  checkNode({"com.microsoft.QLinearAveragePool<kernel_shape = [3], strides = [2], ceil_mode = 1, "
             "count_include_pad = 1>",
             {bytes({1, 1, 4}, 0), scale(0.021), zeroPoint(120), scale(0.013), zeroPoint(100)}},
            {ints({1, 1, 2}, {160, 137}, DType::UInt8)});
  checkNode({"com.microsoft.QLinearConv<channels_last = 1>",
             {bytes({1, 1, 3, 2}, 0), scale(0.021), zeroPoint(120), signedBytes({3, 2, 1, 2}, 3),
              scale(0.01), ints({}, {0}, DType::Int8), scale(0.013), zeroPoint(100)}},
            {ints({1, 1, 2, 3}, {28, 161, 131, 63, 201, 48}, DType::UInt8)});
  checkNode({"com.microsoft.NhwcMaxPool<kernel_shape = [2,2]>", {bytes({1, 2, 3, 2}, 0)}},
            {ints({1, 1, 2, 2}, {182, 187, 182, 151}, DType::UInt8)});
}

TEST_CASE("com.microsoft's QuantizeLinear and DequantizeLinear") {
  checkNode({"com.microsoft.QuantizeLinear<axis = 0>",
             {wave({2, 2}, 0), floats({2}, {0.01, 0.02}), ints({2}, {3, -4}, DType::Int8)}},
            {ints({2, 2}, {3, 102, 21, 16}, DType::Int8)});
  checkNode({"com.microsoft.DequantizeLinear", {bytes({3}, 0), scale(0.021), zeroPoint(120)}},
            {floats({3}, {0.168, 1.407, 0.777})});
}

} // namespace
} // namespace modelc
