// ONNX Runtime's operators get the kernels of their spelled-out forms, on both targets.
#include "models/targets.h"

#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include <cmath>

using namespace modelc;
using namespace modelc::test;

namespace {

/// The GPU fuses attention only in a reduced precision.
TestTarget fusingCuda() { return simulatedCuda().in(Precision::Fp16); }
constexpr Tolerance halfTolerance{.relativeL2 = 3e-3};

} // namespace

TEST_CASE("an optimized transformer layer is the kernels of a spelled-out one") {
  const Model model = parseModel(R"(
    g (int32[b,n] ids, int32[b,n] mask, float[2,32] words, float[40,32] w_places,
       float[32] w_gain, float[32] w_bias, float[32,96] w_qkv, float[96] w_qkv_bias,
       float[32,32] w_out) => (y) {
      x, lengths = com.microsoft.EmbedLayerNormalization(ids, "", words, w_places, "", w_gain,
                                                         w_bias, mask)
      mixed = com.microsoft.Attention<num_heads = 2>(x, w_qkv, w_qkv_bias, lengths)
      product = com.microsoft.FusedMatMul<alpha = 0.25, transB = 1>(mixed, w_out)
      active = com.microsoft.BiasGelu(product, w_bias)
      y = com.microsoft.SkipLayerNormalization(active, x, w_gain, w_bias, w_bias)
    })");
  for (const TestTarget &target : {nativeCpu(), fusingCuda()})
    CHECK(kernelKinds(model, target) ==
          Kinds{"rows", "rows", "matmul", "attention", "matmul", "rows"});
  CHECK(kernelOps(model).end()[-2] == Kinds{"com.microsoft.Attention", "com.microsoft.FusedMatMul",
                                            "com.microsoft.BiasGelu",
                                            "com.microsoft.SkipLayerNormalization"});
  checkAgainstInterpreter(model, bothDevices(), {{{"b", 2}, {"n", 19}}, {{"b", 1}, {"n", 0}}});
}

TEST_CASE("each form of ONNX Runtime's attention is one kernel") {
  const std::string node = GENERATE(
      "y = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(x, w, w_bias, rows)",
      "y, now = com.microsoft.Attention<num_heads = 2>(x, w, w_bias, ends, past)  z = Neg(now)",
      "y = com.microsoft.MultiHeadAttention<num_heads = 2>(x, x, x, w_bias, keys, bias)",
      "y = com.microsoft.MultiHeadAttention<num_heads = 2>(x, cached, cached)",
      "y = com.microsoft.QAttention<num_heads = 2>(bytes, w_bytes, w_bias, unit, unit, ends)");
  const std::string type = GENERATE("float", "float16");
  const Model model = parseModel(fmt::format(R"(
    g ({0}[2,n,32] x, {0}[32,96] w, {0}[96] w_bias, int32[2,n,n] rows, int32[4] ends, int32[2,n] keys,
       {0}[2,2,2,p,16] past, {0}[1,2,n,n] bias, {0}[2,2,p,16] cached, uint8[2,n,32] bytes,
       int8[32,96] w_bytes, {0} unit) => (y) {{ {1} }})",
                                             type, node));
  CAPTURE(node, type);
  CHECK(std::ranges::count(kernelKinds(model, fusingCuda()), "attention") == 1);
  CHECK(std::ranges::count(kernelKinds(model, nativeCpu()), "attention") == 1);
}

TEST_CASE("ONNX Runtime's masks and pasts, in the attention kernels") {
  const Model model = parseModel(R"(
    g (float[2,n,16] x, float[16,48] w, float[48] w_bias, float[2,2,2,p,8] past,
       float[2,n,16] k, float[2,n,16] v, float[1,2,n,n] bias) => (y, present, z)
      <int32[4] ends = {9, 4, 2, 0}, int32[2] lengths = {3, 20}> {
      y, present = com.microsoft.Attention<num_heads = 2, scale = 0.05>(x, w, w_bias, ends, past)
      z = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(x, k, v, w_bias,
                                                                             lengths, bias)
    })");
  const std::vector<DimensionValues> sizes{{{"n", 7}, {"p", 0}}, {{"n", 18}, {"p", 3}}};
  checkAgainstInterpreter(model, {nativeCpu()}, sizes);
  checkAgainstInterpreter(model, {fusingCuda()}, sizes, halfTolerance);
}

TEST_CASE("RotaryEmbedding takes a constant offset with a dynamic length") {
  const Model model = parseModel(R"(
    g (float[1,n,8] x, float[6,4] w_cos, float[6,4] w_sin) => (y) <int64[1] offset = {1}> {
      y = com.microsoft.RotaryEmbedding(x, offset, w_cos, w_sin) })");
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 5}}});
  const Executable executable(model, nativeCpu());
  CHECK(errorOf(ErrorKind::Usage, [&] {
          executable.run(seededInputs(model, {{"n", 6}}));
        }).contains("out of range"));
}

TEST_CASE("ONNX's Attention stays one kernel, with rows that see no key and with no keys at all") {
  const Model model = parseModel(R"(<ir_version: 11, opset_import: ["" : 23]>
    g (float[1,4,n,8] q, float[1,2,m,8] k, float[1,2,m,8] v, bool[n,m] mask) => (y) {
      y = Attention<is_causal = 1>(q, k, v, mask)
    })");
  // With two keys, the seeded mask hides all of several rows.
  const std::vector<DimensionValues> sizes{
      {{"n", 21}, {"m", 2}}, {{"n", 9}, {"m", 35}}, {{"n", 5}, {"m", 0}}};
  CHECK(kernelKinds(model, fusingCuda()) == Kinds{"attention"});
  // The CPU first finds the keys that the mask leaves to each row.
  CHECK(kernelKinds(model, nativeCpu()) == Kinds{"rows", "attention"});
  checkAgainstInterpreter(model, {nativeCpu()}, sizes);
  checkAgainstInterpreter(model, {fusingCuda()}, sizes, halfTolerance);

  // A NaN in the last query of the first head is not mistaken for a mask.
  Tensors inputs = seededInputs(model, sizes[1]);
  constexpr int64_t lastRow = 8 * 8;
  inputs[0].set(lastRow, Scalar::ofReal(std::nan("")));
  for (const TestTarget &target : {nativeCpu(), fusingCuda()})
    CHECK(std::isnan(Executable(model, target).run(inputs)[0].realAt(lastRow)));
}

TEST_CASE("ONNX Runtime's quantized products are integer kernels, with the rest as epilogues") {
  const Model model = parseModel(R"(
    g (uint8[5,24] a, int8[24,20] w, int8[20,24] w_t, int32[20] w_c, float[20] w_scales,
       uint8[5,20] skip, float[5,24] x) => (y, z, t)
      <float s = {0.25}, float unit = {0.125}, uint8 u = {3}, int8 i = {-1}> {
      sums = com.microsoft.QGemm<transB = 1>(a, s, u, w_t, s, i, w_c, unit, u)
      both = com.microsoft.QLinearAdd(sums, s, u, skip, unit, u, s, u)
      y = com.microsoft.QLinearLeakyRelu<alpha = 0.5>(both, s, u, s, u)
      z = com.microsoft.MatMulIntegerToFloat(a, w, s, w_scales, u, i, w_scales)
      t = com.microsoft.DynamicQuantizeMatMul(x, w, w_scales, i)
    })");
  for (const TestTarget &target : bothDevices()) {
    const Kinds kinds = kernelKinds(model, target);
    CHECK(std::ranges::count(kinds, "int8_matmul") == 3);
    CHECK(std::ranges::count(kinds, "matmul") == 0);
  }
  CHECK(kernelOps(model)[0] ==
        Kinds{"com.microsoft.QGemm", "com.microsoft.QLinearAdd", "com.microsoft.QLinearLeakyRelu"});
  checkAgainstInterpreter(model, bothDevices());
}

TEST_CASE("a product between com.microsoft's dequantizations is an integer kernel") {
  const Model model = parseModel(R"(
    g (uint8[5,24] a, int8[24,20] w) => (y) <float s = {0.25}> {
      x = com.microsoft.DequantizeLinear(a, s)  real = com.microsoft.DequantizeLinear(w, s)
      y = MatMul(x, real)
    })");
  for (const TestTarget &target : bothDevices())
    CHECK(kernelKinds(model, target) == Kinds{"int8_matmul"});
}

TEST_CASE("DynamicQuantizeLSTM multiplies in integers") {
  const Model model = parseModel(R"(
    g (float[n,2,6] x, int8[2,6,20] w, int8[2,5,20] wr, float[2,40] wb,
       float[2,2,5] h) => (y, last) <float[2] s = {0.25, 0.5}, int8[2] z = {0, 1}> {
      y, last = com.microsoft.DynamicQuantizeLSTM<direction = "bidirectional">(
          x, w, wr, wb, "", h, "", "", s, z, s, z)
    })");
  for (const TestTarget &target : bothDevices()) {
    const Kinds kinds = kernelKinds(model, target);
    CHECK(std::ranges::contains(kinds, "int8_matmul"));
    CHECK(!std::ranges::contains(kinds, "matmul"));
  }
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 3}}});
}

TEST_CASE("FusedConv is one kernel") {
  const Model model = parseModel(R"(
    g (float[1,8,6,6] x, float[8,8,1,1] w, float[8] wb, float[1,8,6,6] z) => (y) {
      y = com.microsoft.FusedConv<activation = "Clip", activation_params = [0.0, 1.0]>(x, w, wb, z)
    })");
  CHECK(kernelOps(model) == KernelOps{{"com.microsoft.FusedConv"}});
  checkAgainstInterpreter(model, {nativeCpu()});
}
