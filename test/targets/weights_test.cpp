// Weights stay as small as they came, and products of block-quantized ones are right on each
// target.
#include "models/foreign_library.h"
#include "models/other_cpus.h"
#include "models/targets.h"
#include "support/arithmetic.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include <random>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

/// Gives each weight of integers the whole range of its type.
Model withAnyBits(const std::string &graph) {
  const std::string text =
      R"(<ir_version: 13, opset_import: ["" : 25, "com.microsoft" : 1]>)" + graph;
  ImportOptions options;
  std::mt19937 random(3);
  for (const Value &input : importModelText(text).inputs) {
    if (!input.name().starts_with('w') || isFloat(input.dtype()))
      continue;
    const Extents extents = staticExtents(input.shape()).value();
    Tensor bytes(DType::UInt8, {packedByteCount(input.dtype(), extents)});
    for (std::byte &byte : bytes.mutableBytes())
      byte = static_cast<std::byte>(random());
    options.constants.emplace(input.name(), Tensor::fromPacked(input.dtype(), extents, bytes));
  }
  return parseModel(text, options);
}

int64_t weightsBytes(const Model &model, const TestTarget &target = nativeCpu()) {
  return planOf(model, target)["memory"]["weights_bytes"];
}

/// Each with other dot instructions, as far as this machine runs them.
Targets instructionSets() {
  Targets targets{nativeCpu(),
                  {"neon", {.vectors = VectorUnit::neon()}},
                  {"wasm", forWasm()},
                  {"scalar", scheduledFor("cortex-m4")}};
#ifdef __x86_64__
  targets.push_back({"x86-64-v2", {.cpu = "x86-64-v2"}});
  if (__builtin_cpu_supports("x86-64-v3"))
    targets.push_back({"x86-64-v3", {.cpu = "x86-64-v3"}});
#endif
  return targets;
}

/// A product without zero points, and one with them and a bias.
Model nBitProducts(int64_t bits, int64_t blockSize, int64_t depth, int level) {
  const int64_t blocks = divideCeil(depth, blockSize);
  return withAnyBits(fmt::format(R"(
    g (float[n,{0}] x, uint8[37,{1},{2}] w, float[37,{1}] w_scales, uint8[37,{3}] w_zeros,
       float[37] w_bias) => (y, z) {{
      y = {4}(x, w, w_scales)
      z = {4}(x, w, w_scales, w_zeros, "", w_bias) }})",
                                 depth, blocks, blockSize * bits / 8, divideCeil(blocks * bits, 8),
                                 fmt::format("com.microsoft.MatMulNBits<K = {}, N = 37, bits = {}, "
                                             "block_size = {}, accuracy_level = {}>",
                                             depth, bits, blockSize, level)));
}

const std::vector<DimensionValues> rowCounts{{{"n", 1}}, {{"n", 2}}, {{"n", 13}}, {{"n", 0}}};

} // namespace

TEST_CASE("MatMulNBits is right in integers, for each width and each instruction") {
  const auto [bits, blockSize, depth] =
      GENERATE(table<int64_t, int64_t, int64_t>({{4, 32, 96}, {2, 16, 40}, {8, 128, 200}}));
  checkAgainstInterpreter(nBitProducts(bits, blockSize, depth, 4), instructionSets(), rowCounts);
}

TEST_CASE("MatMulNBits is right in floats, on both devices") {
  const auto [bits, blockSize, depth] = GENERATE(
      table<int64_t, int64_t, int64_t>({{4, 16, 41}, {2, 64, 128}, {8, 32, 64}, {4, 256, 24}}));
  checkAgainstInterpreter(nBitProducts(bits, blockSize, depth, 1), bothDevices(), rowCounts);
}

TEST_CASE("sums of 16 bits hold the largest products of 4-bit weights") {
  const Model model =
      parseModel(R"(
    g (float[n,256] x, uint8[1,1,128] w, float[1] w_scales) => (y) {
      y = com.microsoft.MatMulNBits<K = 256, N = 1, block_size = 256, accuracy_level = 4>(x, w, w_scales) })",
                 {.constants = {{"w", Tensor::ofIntegers(DType::UInt8, {1, 1, 128},
                                                         std::vector<int64_t>(128, 255))}}});
  checkOnInputs(model, instructionSets(),
                {{Tensor::ofReals(DType::Float32, {5, 256}, std::vector<double>(1280, -1))}});
}

TEST_CASE("activations are rounded once for all the products that read them") {
  const Model model = nBitProducts(4, 32, 96, 4);
  const std::string program = printedAfter(model, "fuse");
  CHECK(program.find("max(acc") == program.rfind("max(acc"));
  CHECK_THAT(printedAfter(model, "plan", avx2Cpu()),
             ContainsSubstring("integer gemm 1x16, 4-bit") &&
                 ContainsSubstring("integer gemm 4x16"));
  checkAgainstInterpreter(model, {nativeCpu().without("share-reductions"), simulatedCuda()},
                          rowCounts);
}

TEST_CASE("blocks in QDQ form get the same kernels, and stay packed") {
  const std::string type = GENERATE("int4", "uint4", "int2");
  const Model model = withAnyBits(fmt::format(R"(
    g (float[n,128] x, {0}[128,64] w, float[4,64] w_scales, {0}[4,64] w_zeros) => (y) {{
      real = DequantizeLinear<axis = 0, block_size = 32>(w, w_scales, w_zeros)
      y = MatMul(x, real) }})",
                                              type));
  const int64_t bits = type.back() - '0';
  CHECK_THAT(printedAfter(model, "plan"), ContainsSubstring(fmt::format("{}-bit blocks", bits)));
  const int64_t bytes = (132 * 64 * bits / 8) + (4 * 64 * 4);
  CHECK(weightsBytes(model, nativeCpu()) == bytes);
  CHECK(weightsBytes(model, simulatedCuda()) == (bytes + 255) / 256 * 256);
  checkAgainstInterpreter(model, allTargets(), rowCounts);
}

TEST_CASE("siblings get one tile, though each alone would take another schedule") {
  const Model model = withAnyBits(R"(
    g (float[1,512] x, int8[512,576] w_a, int8[512,576] w_b, float[16,576] w_scales,
       float16[16,576] w_halves, int8[16,576] w_zeros) => (a, b) {
      first = DequantizeLinear<axis = 0, block_size = 32>(w_a, w_scales, w_zeros)
      half = DequantizeLinear<axis = 0, block_size = 32>(w_b, w_halves, w_zeros)
      rounded = Cast<to = 16>(half)  second = Cast<to = 1>(rounded)
      a = MatMul(x, first)  b = MatMul(x, second) })");
  CHECK(planOf(model, nativeCpu())["kernels"].size() == 1);
  checkAgainstInterpreter(model, {nativeCpu(), avx2Cpu()});
}

TEST_CASE("4-bit weights stay packed wherever they are read") {
  const Model model = withAnyBits(R"(
    g (float[1,3,9,9] image, int64[n] ids, int4[20,3,3,3] w_filter, uint4[2,33] w_table,
       float w_scale, float[n,33] x) => (a, b, c) {
      filter = DequantizeLinear(w_filter, w_scale)
      a = Conv(image, filter)
      table = DequantizeLinear(w_table, w_scale)
      b = Gather(table, ids)
      c = Gemm<transB = 1>(x, table) })");
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 5}}});
}

TEST_CASE("arithmetic on a transposed shared weight is done when compiling") {
  const Model model = parseModel(R"(
    g (float[4,128] x, float[512,128] w, float[512] w_gain) => (a, b) {
      a = Gemm<transB = 1>(x, w)  t = Transpose(w)  scaled = Mul(t, w_gain)  b = MatMul(x, scaled) })");
  const nlohmann::json plan = planOf(model);
  for (const nlohmann::json &kernel : plan["kernels"])
    CHECK(kernel["name"].get<std::string>().starts_with("matmul"));
}

TEST_CASE("large half weights behind a Cast are widened only in registers") {
  const Model model = parseModel(R"(
    g (float[n,1024] x, float16[1024,1088] w) => (y) { wide = Cast<to = 1>(w)  y = MatMul(x, wide) })");
  CHECK(planOf(model)["kernels"].size() == 1);
  CHECK(weightsBytes(model) == 2 * 1024 * 1088);
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 1}}});
}

TEST_CASE("tied embeddings are stored once") {
  const auto [weights, nodes, bytes] = GENERATE(table<std::string, std::string, int64_t>({
      {"float[256,256] w", "x = Gather(w, ids)  y = Gemm<transB = 1>(x, w)", 4 << 16},
      {"float[256,256] w", "t = Transpose(w)  x = Gather(t, ids)  y = MatMul(x, w)", 4 << 16},
      {"float16[256,256] w", "x = Gather(w, ids)  t = Transpose(w)  y = MatMul(x, t)", 2 << 16},
      {"uint8[256,128] w, float[256,8] w_scales, uint8[256,4] w_zeros",
       R"(x = com.microsoft.GatherBlockQuantized<block_size = 32>(w, ids, w_scales, w_zeros)
          y = com.microsoft.MatMulNBits<K = 256, N = 256, block_size = 32>(x, w, w_scales, w_zeros))",
       256 * (128 + 32 + 4)},
  }));
  const Model model =
      withAnyBits(fmt::format("g (int64[n] ids, {}) => (x, y) {{ {} }}", weights, nodes));
  CHECK(weightsBytes(model, {"sse", {.vectors = VectorUnit::sse()}}) < bytes * 11 / 10);
  CHECK(weightsBytes(model, nativeCpu().without("tie-weights")) >= 2 * bytes);
  checkOnInputs(model, bothDevices(), {{Tensor::ofIntegers(DType::Int64, {4}, {0, 255, -7, 77})}});
}

TEST_CASE("half weights stay in 16 bits, as do float32 ones that lose nothing by it") {
  const auto product = [](std::string_view type, std::string_view stored) {
    return parseModel(fmt::format(R"(
      g (float[n,300] x, {}[300,384] w) => (y) {{
        stored = Cast<to = {}>(w)  real = Cast<to = 1>(stored)  y = MatMul(x, real) }})",
                                  type, stored));
  };
  constexpr int64_t elements = 300 * 384;
  CHECK(weightsBytes(product("float", "16"), avx2Cpu()) == 2 * elements);
  CHECK(weightsBytes(product("float", "1"), avx2Cpu()) == 4 * elements);
  checkAgainstInterpreter(product("float", "16"), cpuTargets(), rowCounts);

  const Model half =
      parseModel("g (float16[n,600] x, float16[600,384] w) => (y) { y = MatMul(x, w) }");
  CHECK(weightsBytes(half, avx2Cpu()) == 4 * elements);
  checkAgainstInterpreter(half, instructionSets(), rowCounts);
}

TEST_CASE("CPU levels share one copy of each kind of weight") {
  const auto [schedule, inputs, nodes] = GENERATE(table<std::string, std::string, std::string>({
      {"gemm", "float[n,96] x, float[96,200] w", "y = MatMul(x, w)"},
      {"gemm", "float[96,n] x, float[200,96] w", "y = MatMul(w, x)"},
      {"gemm", "float16[n,96] x, float16[96,192] w", "y = MatMul(x, w)"},
      {"gemm", "float[n,300] x, float[300,384] w",
       "stored = Cast<to = 16>(w)  real = Cast<to = 1>(stored)  y = MatMul(x, real)"},
      {"gemm", "float[n,512] x, float[512,576] w_a, float[512,576] w_b",
       "a = MatMul(x, w_a)  b = MatMul(x, w_b)  y = Mul(a, b)"},
      {"gemm", "float[n,8,9,9] x, float[64,8,5,5] w", "y = Conv<pads = [2,2,2,2]>(x, w)"},
      {"winograd", "float[n,64,24,24] x, float[64,64,3,3] w", "y = Conv<pads = [1,1,1,1]>(x, w)"},
      {"narrow groups", "float[n,44,9,9] x, float[44,4,3,3] w", "y = Conv<group = 11>(x, w)"},
      {"narrow groups", "float[n,88,9,9] x, float[88,8,3,3] w", "y = Conv<group = 11>(x, w)"},
      {"narrow groups", "float[n,48,9,9] x, float[48,16,3,3] w", "y = Conv<group = 3>(x, w)"},
      {"lanes", "float[n,64,9,9] x, float[64,1,3,3] w", "y = Conv<group = 64>(x, w)"},
      {"gemm", "uint8[n,98] x, int8[98,192] w", "y = MatMulInteger(x, w)"},
      {"gemm", "int8[n,98] x, uint8[98,192] w, uint8[192] w_zeros",
       R"(y = MatMulInteger(x, w, "", w_zeros))"},
      {"gemm", "uint8[n,6,9,9] x, int8[64,6,3,3] w", "y = ConvInteger<pads = [1,1,1,1]>(x, w)"},
      {"gemm", "float[n,96] x, int8[96,192] w, float[192] w_scales",
       "real = DequantizeLinear(w, w_scales)  y = MatMul(x, real)"},
      {"4-bit blocks", "float[n,96] x, uint8[205,3,16] w, float[205,3] w_s, uint8[205,2] w_z",
       "y = com.microsoft.MatMulNBits<K = 96, N = 205, block_size = 32>(x, w, w_s, w_z)"},
      {"integer gemm", "float[n,96] x, uint8[205,3,16] w, float[205,3] w_s, uint8[205,2] w_z",
       R"(y = com.microsoft.MatMulNBits<K = 96, N = 205, block_size = 32, accuracy_level = 4>(
                x, w, w_s, w_z))"},
      {"attention", "float[n,20,64] x, float[64,64] w_q, float[64,64] w_k",
       R"(q = MatMul(x, w_q)  k = MatMul(x, w_k)
          y = Attention<q_num_heads = 2, kv_num_heads = 2, scale = 0.01>(q, k, x))"},
      {"gemm", "int64[n] ids, float[208,64] w", "x = Gather(w, ids)  y = Gemm<transB = 1>(x, w)"},
      {"4-bit blocks", "int64[n] ids, uint8[208,32] w, float[208,2] w_s",
       R"(x = com.microsoft.GatherBlockQuantized<block_size = 32>(w, ids, w_s)
          y = com.microsoft.MatMulNBits<K = 64, N = 208, block_size = 32>(x, w, w_s))"},
  }));
  const Model model = withAnyBits(fmt::format("g ({}) => (y) {{ {} }}", inputs, nodes));
  INFO(model.text);
  for (const auto &[triple, single] : {std::pair("x86_64-linux-gnu", "x86-64-v4+avx512vnni"),
                                       {"aarch64-linux-gnu", "neoverse-n1"}}) {
    CAPTURE(triple);
    const nlohmann::json plan = planOf(model, {"", {.triple = triple, .cpu = "portable"}});
    CHECK_THAT(plan["kernels"].dump(), ContainsSubstring(schedule));
    // Only the padding of the last panel may differ.
    CHECK(plan["memory"]["weights_bytes"] <=
          weightsBytes(model, {"", {.triple = triple, .cpu = single}}) * 115 / 100);
  }
  checkAgainstInterpreter(model, portableTargets(), {{{"n", 1}}, {{"n", 7}}});
}

TEST_CASE("CPU levels share bfloat16 weights, whether or not they have an instruction for them") {
  const Model model = parseModel(R"(
    g (float[n,7,9,9] x, float[64,7,5,5] w_filter, float[1600,32] w) => (y) {
      image = Conv(x, w_filter)  rows = Flatten(image)  y = MatMul(rows, w) })");
  constexpr int64_t elements = (64 * 8 * 5 * 5) + (1600 * 32);
  for (const char *triple : {"x86_64-linux-gnu", "aarch64-linux-gnu"}) {
    const TestTarget portable{triple, {.triple = triple, .cpu = "portable"}};
    CHECK(weightsBytes(model, portable.in(Precision::Bf16)) == 2 * elements);
  }
}

TEST_CASE("an If between two tables copies neither") {
  const Model model = parseModel(R"(
    g (int64[n] ids, float[40,32] w_short, float[90,32] w_long) => (y) <int64 limit = {3}> {
      size = Size(ids)
      isLong = Greater(size, limit)
      table = If(isLong) <then_branch = a () => (w_long) {}, else_branch = b () => (w_short) {}>
      y = Gather(table, ids) })");
  CHECK(planOf(model)["kernels"].size() == 1);
  CHECK(planOf(model)["moves"].empty());
  checkAgainstInterpreter(model, bothDevices(), {{{"n", 3}}, {{"n", 4}}});
}
