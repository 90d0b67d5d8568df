// No machine has every CPU's instructions, so these tests read the assembly and do not run it.
#include "driver/library_kind.h"
#include "models/model_writer.h"
#include "models/other_cpus.h"
#include "models/targets.h"
#include "support/text.h"

#include <catch2/generators/catch_generators.hpp>

#include <regex>

using namespace modelc;
using namespace modelc::test;

namespace {

std::string assemblyOf(const Model &model, const std::string &cpu,
                       Precision precision = Precision::Fp32) {
  const TemporaryDirectory folder;
  const Architecture architecture = llvmgen::describeCpu(tripleOf(cpu), cpu).architecture;
  compile(model.graph, {.library = folder / fmt::format("model{}", usualExtension(architecture)),
                        .triple = tripleOf(cpu),
                        .cpu = cpu,
                        .precision = precision,
                        .keepTemporaries = folder / "listings"});
  std::string assembly;
  for (const Path &file : std::filesystem::directory_iterator(folder / "listings"))
    if (file.extension() == ".s" && file.stem().string().starts_with("kernels"))
      assembly += readFile(file);
  return assembly;
}

/// The bytes that an instruction moves, if they are less than a whole vector.
std::optional<int64_t> scalarBytes(const std::string &mnemonic) {
  static const std::map<std::string, int64_t> bytes{
      {"movb", 1},    {"vpextrb", 1}, {"movw", 2},    {"vpextrw", 2}, {"vmovw", 2},
      {"vmovsh", 2},  {"movl", 4},    {"vmovd", 4},   {"vpextrd", 4}, {"vextractps", 4},
      {"vmovss", 4},  {"movq", 8},    {"vmovq", 8},   {"vpextrq", 8}, {"vmovsd", 8},
      {"vmovlps", 8}, {"vmovhps", 8}, {"vmovlpd", 8}, {"vmovhpd", 8}};
  const auto found = bytes.find(mnemonic);
  return found == bytes.end() ? std::nullopt : std::optional(found->second);
}

/// Checks that each store to a tensor is a vector, or else exactly one element.
void checkStores(const std::vector<std::string> &calls, DType type, const std::string &cpu) {
  const std::regex store(R"(^\s*(\w+)\s+[^#]*, -?\d*\((%\w+)[^)]*\)( \{%k\d\})?\s*(#.*)?$)");
  int masked = 0;
  std::string wrong;
  for (const std::string &line : split(assemblyOf(independent(calls), cpu), '\n')) {
    std::smatch parts;
    if (!std::regex_match(line, parts, store) || parts[2] == "%rsp" || line.contains("Spill"))
      continue;
    masked += parts[3].matched;
    if (scalarBytes(parts[1]).value_or(byteSize(type)) != byteSize(type))
      wrong += line + '\n';
  }
  CAPTURE(cpu, toString(type), masked, wrong);
  CHECK(wrong.empty());
  CHECK(masked > 0);
}

/// How many instructions match, given as "mnemonic operands".
int64_t countOf(const std::string &pattern, const std::string &assembly) {
  const std::regex instruction("^\\s*(\\{\\w+\\}\\s+)?" + pattern);
  return std::ranges::count_if(split(assembly, '\n'), [&](const std::string &line) {
    return std::regex_search(line, instruction);
  });
}

/// A microkernel updates at least this many vectors of sums for each position of the K axis.
constexpr int64_t fewestSums = 8;

} // namespace

TEST_CASE("integer products use each CPU's dot instruction, at its full width") {
  const std::string call = GENERATE("MatMulInteger(uint8[48,64], const int8[64,192], uint8 {3})",
                                    "MatMulInteger(int8[48,64], const uint8[64,192], int8[1])");
  const auto [cpu, instruction] = GENERATE(table<std::string, std::string>({
      {"x86-64", R"(pmaddwd\s.*%xmm)"},
      {"x86-64-v2", R"(pmadd(ubsw|wd)\s.*%xmm)"},
      {"x86-64-v3", R"(vpmadd(ubsw|wd)\s.*%ymm)"},
      {"x86-64-v4", R"(vpmadd(ubsw|wd)\s.*%zmm)"},
      {"alderlake", R"(vpdpbusd\s.*%ymm)"},
      {"znver4", R"(vpdpbusd\s.*%zmm)"},
      {"sapphirerapids", R"(vpdpbusd\s.*%zmm)"},
      {"neoverse-n1", R"(sdot\s+v\d+\.4s)"},
      {"neoverse-v1", R"(u?sdot\s+v\d+\.4s)"},
      {"cortex-m4", R"(smlad\s)"},
      {"generic", R"(i32x4\.dot_i16x8_s)"},
  }));
  CAPTURE(call, cpu);
  CHECK(countOf(instruction, assemblyOf(independent({call}), cpu)) >= fewestSums);
}

TEST_CASE("products in bf16 use each CPU's instruction, but only if that precision is asked for") {
  const auto [cpu, instruction] = GENERATE(table<std::string, std::string>({
      {"znver4", R"(vdpbf16ps\s.*%zmm)"},
      {"sapphirerapids", R"(vdpbf16ps\s.*%zmm)"},
      {"neoverse-v1", R"(bfmmla\s+v\d+\.4s)"},
  }));
  CAPTURE(cpu);
  const Model model = independent({"MatMul(float[48,64], const float[64,192])"});
  CHECK(countOf(instruction, assemblyOf(model, cpu, Precision::Bf16)) >= fewestSums);
  const Model halves = independent({"MatMul(bfloat16[48,64], const bfloat16[64,192])"});
  CHECK(countOf(instruction, assemblyOf(halves, cpu)) == 0);
}

TEST_CASE("a quantized convolution's result is not found by dividing") {
  const Model model = parseModel(R"(
    g (uint8[1,32,6,6] x, int8[32,32,1,1] w, float[32] wscales) => (y)
    <float s = {0.3}, uint8 z = {7}> {
      real = DequantizeLinear(x, s, z)  filter = DequantizeLinear<axis=0>(w, wscales)
      c = Conv(real, filter)  q = QuantizeLinear(c, s, z)  d = DequantizeLinear(q, s, z)
      sum = Add(d, real)  y = QuantizeLinear(sum, s, z) })");
  const std::string assembly = assemblyOf(model, "znver4");
  CHECK(countOf("vpdpbusd", assembly) >= fewestSums);
  CHECK(countOf("vdivps", assembly) == 0);
}

TEST_CASE("block-quantized products use each CPU's instruction for bytes") {
  const Model model =
      independent({"com.microsoft.MatMulNBits<K=64, N=64, block_size=32, "
                   "accuracy_level=4>(float[48,64], const uint8[64,2,16], const float[128])"});
  const auto [cpu, instruction] = GENERATE(table<std::string, std::string>({
      {"x86-64-v2", R"(pmaddubsw\s.*%xmm)"},
      {"x86-64-v3", R"(vpmaddubsw\s.*%ymm)"},
      {"x86-64-v4", R"(vpmaddubsw\s.*%zmm)"},
      {"alderlake", R"(vpdpbusd\s.*%ymm)"},
      {"znver4", R"(vpdpbusd\s.*%zmm)"},
      {"neoverse-n1", R"(sdot\s+v\d+\.4s)"},
  }));
  CAPTURE(cpu);
  CHECK(countOf(instruction, assemblyOf(model, cpu)) >= fewestSums);
}

TEST_CASE("a product of one row prefetches its weights into the cache that suits the CPU") {
  const Model model =
      independent({"MatMul(float[1,256], const float[256,512])",
                   "com.microsoft.MatMulNBits<K=64, N=64, block_size=32, "
                   "accuracy_level=4>(float[1,64], const uint8[64,2,16], const float[128])"});
  const std::string zen4 = assemblyOf(model, "znver4");
  CHECK(countOf("prefetcht0", zen4) == 0);
  CHECK(countOf("prefetcht1", zen4) > 0);
  CHECK(countOf("prefetcht1", assemblyOf(model, "znver3")) == 0);
  for (const std::string cpu : {"znver5", "icelake-server"}) {
    CAPTURE(cpu);
    CHECK(countOf("prefetcht0", assemblyOf(model, cpu)) > countOf("prefetcht1", zen4));
  }
}

TEST_CASE("float products use each CPU's FMA, at its full width") {
  const Model model = independent({"MatMul(float[48,64], const float[64,192])"});
  CHECK(countOf(R"(vfmadd\d+ps\s.*%ymm)", assemblyOf(model, "x86-64-v3")) >= fewestSums);
  CHECK(countOf(R"(vfmadd\d+ps\s.*%zmm)", assemblyOf(model, "x86-64-v4")) >= fewestSums);
  CHECK(countOf(R"(fmla\s+v\d+\.4s)", assemblyOf(model, "neoverse-n1")) >= fewestSums);
  CHECK(countOf("v", assemblyOf(model, "x86-64-v2")) == 0);
}

TEST_CASE("with AVX-512, a lone lane is stored at the width of its tensor's elements") {
  const std::string cpu = GENERATE("x86-64-v4", "znver4", "sapphirerapids");
  // Each row ends in a vector with one lane, or with one lane in its second half.
  checkStores({"Cast<to=10>(float[17])", "Cast<to=10>(float[25])",
               "MatMul(float16[2,3], const float16[3,17])", "Tanh(float16[257])",
               "ReduceMax(float16[3,33], int64[1] {0})"},
              DType::Float16, cpu);
  checkStores({"Cast<to=16>(float[17])", "Cast<to=5>(int32[17])", "Cast<to=4>(int64[25])"},
              DType::Int16, cpu);
  checkStores({"QuantizeLinear(float[17], float {0.5}, int8 {1})",
               "QuantizeLinear(float[3,33], float {0.5}, uint8 {1})", "Cast<to=3>(int16[17])",
               "Cast<to=2>(int64[17])", "Cast<to=9>(float[17])", "Less(int32[17], int32[17])"},
              DType::Int8, cpu);
  checkStores({"Cast<to=6>(int64[17])", "Cast<to=6>(int64[25])", "Cast<to=12>(float[17])"},
              DType::Int32, cpu);
}
