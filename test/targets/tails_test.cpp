// Products, windows and reductions at the sizes where tiles and vectors have tails.
#include "models/model_writer.h"
#include "models/targets.h"

#include <fmt/ranges.h>

using namespace modelc;
using namespace modelc::test;

TEST_CASE("MatMul of awkward sizes") {
  checkAgainstInterpreter(
      independent({
          "MatMul(float[13,19], const float[19,37])",
          "MatMul(float[35,17], float[17,33])",
          "MatMul(float[1,21], const float[21,70])",
          "MatMul(float[9,21], float[21,1])",
          "MatMul(float[1,300], float[300,1])",
          "MatMul(float[7,1], const float[1,9])",
          "MatMul(float[5,0], float[0,9])",
          "MatMul(float[0,3], const float[3,9])",
          "MatMul(float[5,3], float[3,0])",
          "MatMul(float[11], float[2,11,5])",
          "MatMul(float[2,5,11], const float[11])",
          "MatMul(const float[6,10], float[10,7])",
          "MatMul(const float[6,10], float[3,10,1])",
          "MatMul(float[2,1,5,6], float[3,6,7])",
          "MatMul(float[3,5,6], const float[3,6,7])",
          "Gemm<transA=1,alpha=0.5,beta=2.0>(float[9,5], const float[9,7], float[5,1])",
          "Gemm<transB=1>(float[5,9], float[7,9], const float[7])",
      }),
      allTargets());
}

TEST_CASE("MatMul large enough for the widest tiles and for streamed weights") {
  checkAgainstInterpreter(independent({"MatMul(float[210,330], const float[330,203])",
                                       "MatMul(float[1200,5], const float[5,1290])",
                                       "MatMul(float[650,6], float[6,630])"}),
                          bothDevices());
}

TEST_CASE("MatMul of dynamic sizes") {
  checkAgainstInterpreter(
      independent({"MatMul(float[m,12], const float[12,21])", "MatMul(float[m,k], float[k,n])",
                   "MatMul(float[k,m,5], float[k,5,n])", "MatMul(const float[6,5], float[5,n])"}),
      allTargets(),
      {{{"m", 1}, {"k", 1}, {"n", 1}},
       {{"m", 1}, {"k", 9}, {"n", 70}},
       {{"m", 37}, {"k", 18}, {"n", 33}},
       {{"m", 16}, {"k", 4}, {"n", 64}},
       {{"m", 0}, {"k", 3}, {"n", 2}},
       {{"m", 2}, {"k", 0}, {"n", 3}},
       {{"m", 3}, {"k", 2}, {"n", 0}}});
}

TEST_CASE("Conv of awkward sizes") {
  checkAgainstInterpreter(
      independent({
          "Conv<pads=[1,1,1,1]>(float[2,3,7,5], const float[19,3,3,3], const float[19])",
          "Conv<strides=[2,3],pads=[0,2,1,0]>(float[1,5,9,8], float[6,5,2,3])",
          "Conv<dilations=[2,3],pads=[2,0,2,4]>(float[1,2,6,7], const float[5,2,3,2])",
          "Conv<strides=[2,2]>(float[1,9,5,5], const float[7,9,1,1])",
          "Conv<group=3,pads=[1,1,1,1]>(float[2,6,4,5], const float[15,2,3,3])",
          "Conv<group=11,pads=[1,1,1,1],strides=[2,1]>(float[1,11,6,5], const float[11,1,3,3])",
          "Conv<group=3,pads=[3,3,3,3]>(float[1,3,4,4], float[3,1,7,7])",
          "Conv<group=4>(float[1,4,5,5], const float[8,1,2,2])",
          "Conv<pads=[1,1,1,1]>(float[1,4,5,6], const float[1,4,3,3])",
          "Conv(float[1,3,4,4], const float[5,3,4,4])",
          "Conv<pads=[1,1,1,1]>(const float[1,2,4,5], float[3,2,3,3])",
          "Conv<pads=[1,1,1,1]>(const float[1,2,4,5], float[1,2,3,3])",
          "Conv<pads=[4,1],strides=[2]>(float[2,3,17], const float[5,3,3])",
          "Conv<pads=[1,0,1,0,1,1]>(float[1,2,3,4,5], const float[5,2,2,3,2])",
          "Conv(float[0,2,4,4], const float[3,2,3,3])",
          "ConvTranspose<strides=[2,2]>(float[1,3,4,3], const float[3,5,3,3])",
      }),
      allTargets());
}

TEST_CASE("Conv and pools with a dynamic batch and image size") {
  checkAgainstInterpreter(
      independent({
          "Conv<pads=[1,1,1,1],strides=[2,1]>(float[n,3,h,v], const float[10,3,3,3])",
          "Conv<pads=[1,1,1,1],group=5>(float[n,5,h,v], const float[5,1,3,3])",
          "Conv(float[n,4,h], const float[6,4,1])",
          "MaxPool<kernel_shape=[3,3],pads=[1,1,1,1],strides=[2,2]>(float[n,2,h,v])",
          "AveragePool<kernel_shape=[3],pads=[1,1]>(float[n,2,v])",
          "GlobalAveragePool(float[n,3,h,v])",
      }),
      allTargets(),
      {{{"n", 1}, {"h", 1}, {"v", 1}},
       {{"n", 3}, {"h", 7}, {"v", 18}},
       {{"n", 0}, {"h", 2}, {"v", 2}}});
}

TEST_CASE("pools") {
  checkAgainstInterpreter(
      independent({
          "MaxPool<kernel_shape=[3,3],strides=[2,2],pads=[1,1,1,1]>(float[2,3,7,9])",
          "MaxPool<kernel_shape=[2,2],strides=[2,2],ceil_mode=1>(float[1,2,5,19])",
          "MaxPool<kernel_shape=[2],dilations=[3]>(float[1,2,21])",
          "AveragePool<kernel_shape=[3,2],pads=[1,0,1,1]>(float[1,3,5,6])",
          "AveragePool<kernel_shape=[6,6],pads=[2,2,2,2],count_include_pad=1>(float[1,2,7,9])",
          "AveragePool<kernel_shape=[2,2,2]>(float[1,2,3,3,3])",
          "GlobalMaxPool(float[2,3,5,7])",
      }),
      allTargets());
}

TEST_CASE("reductions over each axis") {
  std::vector<std::string> calls{"ReduceSum(float[3,5,37])",
                                 "ReduceSum(float[3,0,9], int64[1] {1})",
                                 "ReduceMax(float[3,0], int64[1] {1})",
                                 "ReduceMean(float[3,5,37], int64[2] {0,2})",
                                 "ReduceProd(float[3,9], int64[1] {1})",
                                 "ReduceSum(int32[3,70], int64[1] {1})",
                                 "ReduceMin(float[300,3], int64[1] {0})",
                                 "Softmax(float[2,1301])",
                                 "LayerNormalization(float[5,2048], const float[2048])"};
  for (int axis = 0; axis < 3; ++axis) {
    calls.push_back(fmt::format("ReduceSum(float[3,30,37], int64[1] {{{}}})", axis));
    calls.push_back(fmt::format("ArgMax<axis={}>(float[3,30,11])", axis));
    calls.push_back(fmt::format("Softmax<axis={}>(float[3,30,11])", axis));
  }
  checkAgainstInterpreter(independent(calls), allTargets());
}

TEST_CASE("maps and reductions of dynamic sizes") {
  checkAgainstInterpreter(
      independent({"Add(float[m,n], float[m,1])", "Transpose(float[m,n])", "Softmax(float[m,n])",
                   "Softmax<axis=0>(float[m,n])", "ReduceSum(float[m,n])",
                   "ReduceMax(float[m,n], int64[1] {1})",
                   "Concat<axis=1>(float[m,n], float[m,3])"}),
      allTargets(),
      {{{"m", 1}, {"n", 1}},
       {{"m", 5}, {"n", 37}},
       {{"m", 2}, {"n", 8200}},
       {{"m", 0}, {"n", 3}},
       {{"m", 3}, {"n", 0}}});
}

TEST_CASE("products and reductions of other element types") {
  std::vector<std::string> calls{"MatMulInteger(uint8[5,9], const int8[9,7])",
                                 "MaxPool<kernel_shape=[2]>(int8[1,2,19])",
                                 "Conv<pads=[1,1]>(float16[1,3,9], const float16[5,3,3])",
                                 "Conv<pads=[1,1]>(double[1,3,9], const double[5,3,3])",
                                 "ReduceMax(bool[3,19], int64[1] {1})"};
  for (const char *type : {"double", "float16", "bfloat16", "int32", "uint64"}) {
    calls.push_back(fmt::format("MatMul({0}[5,33], const {0}[33,70])", type));
    calls.push_back(fmt::format("ReduceSum({}[3,41], int64[1] {{1}})", type));
  }
  checkAgainstInterpreter(independent(calls), {cpuTargets()[0], cpuTargets()[2], simulatedCuda()});
}

TEST_CASE("LSTM") {
  const Model model = parseModel(R"(
    g (float[steps,batch,5] x, float[2,28,5] w, float[2,28,7] wr, float[2,56] wb,
       float[2,batch,7] h0) => (y, h, c) {
      y, h, c = LSTM<hidden_size=7, direction="bidirectional">(x, w, wr, wb, "", h0)
    })");
  checkAgainstInterpreter(
      model, allTargets(),
      {{{"steps", 1}, {"batch", 1}}, {{"steps", 6}, {"batch", 5}}, {{"steps", 0}, {"batch", 2}}});
}
