// The element types of eight bits and fewer that are only stored, moved and converted.
#include "driver/compile.h"
#include "interpreter/interpreter.h"
#include "ir/tensor/onnx_types.h"
#include "onnx/file/tensor_file.h"
#include "onnx/import/import.h"
#include "runner/checks.h"
#include "runner/compiled_model.h"
#include "runner/npy.h"
#include "runner/simulation.h"

#include <catch2/generators/catch_generators.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace modelc::test {
namespace {

using Tensors = std::vector<Tensor>;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// What a format's specification says, in other terms than the compiler's own description.
struct Specification {
  DType type;
  int mantissaBits;
  double smallest, largest;
  /// What lies beyond `largest`, and what the code of -0 and a NaN stand for.
  double beyond, minusZero = -0.0, notANumber = nan;

  /// The value of each code up to that of `largest`.
  Reals magnitudes() const {
    Reals values{0};
    for (double step = smallest; values.back() < largest; values.push_back(values.back() + step))
      if (values.back() == step * (2 << mantissaBits))
        step *= 2;
    return values;
  }
};

constexpr auto specifications = std::to_array<Specification>({
    {DType::Float4E2M1, 1, 0.5, 6, 6, -0.0, 0},
    {DType::Float8E4M3FN, 3, 0x1p-9, 448, nan},
    {DType::Float8E4M3FNUZ, 3, 0x1p-10, 240, nan, nan},
    {DType::Float8E5M2, 2, 0x1p-16, 57344, inf},
    {DType::Float8E5M2FNUZ, 2, 0x1p-17, 57344, nan, nan},
    {DType::Float16, 10, 0x1p-24, 65504, inf},
});

/// 0, 1, 2, ... as the bits of each element.
Tensor everyCode(DType type) {
  Tensor codes(type, {int64_t{1} << bitWidth(type)});
  for (int64_t code = 0; code < codes.size(); ++code)
    writeScalar(byteSize(type) == 1 ? DType::UInt8 : DType::UInt16, Scalar::ofInteger(code),
                &codes.mutableBytes()[code * byteSize(type)]);
  return codes;
}

Tensor vectorOf(const Reals &values) { return floats({std::ssize(values)}, values); }

bool isSame(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

/// Many small computations as one model, so that each target compiles only once.
class Batch {
public:
  /// Adds an input, and returns its name.
  std::string feed(const Tensor &tensor) {
    std::string name = fmt::format("x{}", inputs.size());
    parameters.push_back(fmt::format("{}{} {}", onnxTypeName(toOnnxType(tensor.dtype())),
                                     toString(tensor.extents()), name));
    inputs.push_back(tensor);
    return name;
  }

  std::string node(const std::string &call) {
    std::string name = fmt::format("y{}", nodes.size());
    nodes.push_back(fmt::format("{} = {}", name, call));
    return name;
  }

  std::string cast(const std::string &x, DType to, std::string_view attributes = "") {
    return node(fmt::format("Cast<to={}{}>({})", toOnnxType(to), attributes, x));
  }

  void expect(const std::string &name, Reals values) {
    results.push_back("float[?] " + name); // The importer ignores what outputs declare.
    expected.push_back(std::move(values));
  }

  void checkOnEveryEngine(int opset = 25) const {
    const std::string text =
        fmt::format("<ir_version: 13, opset_import: [\"\" : {}]> g ({}) => ({}) {{\n{}\n}}", opset,
                    fmt::join(parameters, ", "), fmt::join(results, ", "), fmt::join(nodes, "\n"));
    INFO(text);
    const Graph graph = importModelText(text);
    check("interpreter", interpret(graph, inputs));
    const TemporaryDirectory folder;
    compile(graph, {.library = folder / "cpu.so"});
    check("cpu", CompiledModel(folder / "cpu.so").run(inputs));
    compile(graph, {.target = Target::Cuda,
                    .library = folder / "cuda.so",
                    .nvcc = {.architectures = {"sm_80"}}});
    check("cuda", runSimulated(CompiledLibrary(folder / "cuda.so"), inputs));
  }

private:
  void check(std::string_view engine, const Tensors &outputs) const {
    for (const auto &[result, output, wanted] : std::views::zip(results, outputs, expected)) {
      const Reals got = valuesOf(output);
      CAPTURE(engine, result);
      REQUIRE(got.size() == wanted.size());
      if (const auto [a, b] = std::ranges::mismatch(got, wanted, isSame); a != got.end())
        FAIL_CHECK(fmt::format("element {} is {}, not {}", a - got.begin(), *a, *b));
    }
  }

  std::vector<std::string> parameters, results, nodes;
  Tensors inputs;
  std::vector<Reals> expected;
};

Reals valueOfEveryCode(const Specification &format) {
  Reals values = format.magnitudes();
  values.push_back(format.beyond);
  const size_t half = size_t{1} << (bitWidth(format.type) - 1);
  values.resize(half, nan);
  values.push_back(format.minusZero);
  for (size_t code = 1; code < half; ++code)
    values.push_back(-values[code]);
  return values;
}

/// Every value, every tie, the floats on either side of each tie, and what each must round to.
std::pair<Reals, Reals> roundings(const Specification &format, bool saturates) {
  Reals given{nan}, rounded{format.notANumber};
  const auto add = [&](double from, double to) {
    to = to <= format.largest ? to : saturates ? format.largest : format.beyond;
    given.insert(given.end(), {from, -from});
    rounded.insert(rounded.end(), {to, to == 0 && std::isnan(format.minusZero) ? 0 : -to});
  };
  Reals steps = format.magnitudes();
  steps.push_back((2 * format.largest) - steps[steps.size() - 2]);
  for (size_t code = 0; code + 1 < steps.size(); ++code) {
    const double low = steps[code], high = steps[code + 1];
    const auto tie = static_cast<float>((low + high) / 2);
    add(low, low);
    add(std::nextafter(tie, 0.0F), low);
    add(tie, code % 2 == 0 ? low : high);
    add(std::nextafter(tie, 2 * tie), high);
  }
  add(1e-40, 0);
  add(3e38, inf);
  add(inf, inf);
  return {given, rounded};
}

TEST_CASE("every code of every small float has its value, and every tie rounds to even") {
  Batch batch;
  for (const Specification &format : specifications) {
    batch.expect(batch.cast(batch.feed(everyCode(format.type)), DType::Float32),
                 valueOfEveryCode(format));
    for (const bool saturates : {false, true}) {
      // The attribute applies only to the 8-bit types.
      const auto [given, rounded] = roundings(format, saturates && bitWidth(format.type) == 8);
      batch.expect(
          batch.cast(batch.feed(vectorOf(given)), format.type, saturates ? "" : ", saturate=0"),
          rounded);
    }
  }
  batch.checkOnEveryEngine();
}

TEST_CASE("before opset 24, infinity saturates to NaN in the formats with one zero") {
  Batch batch;
  const std::string x = batch.feed(vectorOf({inf, -inf, 1e6}));
  batch.expect(batch.cast(x, DType::Float8E4M3FNUZ), {nan, nan, 240});
  batch.expect(batch.cast(x, DType::Float8E4M3FN), {448, -448, 448});
  batch.checkOnEveryEngine(23);
}

TEST_CASE("float8_e8m0 holds the powers of two, and rounds as it is told") {
  Reals powers;
  for (int exponent = -127; exponent <= 127; ++exponent)
    powers.push_back(std::ldexp(1.0, exponent));
  powers.push_back(nan);
  Batch batch;
  batch.expect(batch.cast(batch.feed(everyCode(DType::Float8E8M0)), DType::Float32), powers);
  batch.expect(batch.cast(batch.feed(vectorOf(powers)), DType::Float8E8M0), powers);

  constexpr double least = 0x1p-127, most = 0x1p127;
  const std::string x = batch.feed(vectorOf({4, 5, 6, 7, 1.5 * least, 0, 1.25 * most, inf}));
  const auto cast = [&](auto attributes) { return batch.cast(x, DType::Float8E8M0, attributes); };
  batch.expect(cast(""), {4, 8, 8, 8, 2 * least, least, most, most});
  batch.expect(cast(R"(, round_mode="down")"), {4, 4, 4, 4, least, least, most, most});
  batch.expect(cast(R"(, round_mode="nearest", saturate=0)"),
               {4, 4, 8, 8, 2 * least, nan, nan, nan});
  batch.checkOnEveryEngine();
}

TEST_CASE("narrow integers ignore the high bits of their byte, and wrap") {
  Batch batch;
  const Tensor bytes = everyCode(DType::UInt8);
  for (const DType type : {DType::Int2, DType::Int4, DType::UInt2, DType::UInt4}) {
    const int count = 1 << bitWidth(type), offset = isSigned(type) ? count / 2 : 0;
    Reals wrapped;
    for (int byte = 0; byte < 256; ++byte)
      wrapped.push_back(((byte + offset) % count) - offset);
    const std::string codes = batch.feed(Tensor(type, {256}, bytes.bytes().data(), nullptr));
    batch.expect(batch.cast(codes, DType::Float32), wrapped);
    batch.expect(batch.cast(batch.feed(bytes), type), wrapped);
    batch.expect(batch.cast(batch.cast(batch.feed(bytes), type), DType::Int64), wrapped);
  }
  batch.checkOnEveryEngine();
}

TEST_CASE("narrow elements are moved, made from literals, and quantized by blocks") {
  Batch batch;
  const std::string pads = batch.node("Constant<value_ints=[1, 1]>()");
  const std::string real = batch.feed(vectorOf({-4, 2, 100, -10}));
  const std::string scales = batch.feed(vectorOf({2, 10}));
  for (const auto &[type, largest] : {std::pair(DType::Int2, 1.0),
                                      {DType::Int4, 7},
                                      {DType::Float4E2M1, 6},
                                      {DType::Float8E5M2FNUZ, 10}}) {
    const std::string x = batch.feed(Tensor::ofIntegers(type, {3}, {1, -2, 0}));
    const std::string literal = batch.cast(batch.node("Constant<value_float=-1.0>()"), type);
    batch.expect(batch.node(fmt::format("Pad({}, {}, {})", x, pads, literal)), {-1, 1, -2, 0, -1});
    const std::string quantized =
        batch.node(fmt::format("QuantizeLinear<axis=0, block_size=2, output_dtype={}>({}, {})",
                               toOnnxType(type), real, scales));
    batch.expect(quantized, {-2, 1, largest, -1});
    batch.expect(batch.node(fmt::format("DequantizeLinear<axis=0, block_size=2>({}, {})", quantized,
                                        scales)),
                 {-4, 2, 10 * largest, -10});
  }
  batch.checkOnEveryEngine();
}

TEST_CASE("a TensorProto packs what is narrower than a byte, and .npy refuses it") {
  const auto [type, packed] =
      GENERATE(table<DType, std::string>({{DType::Int4, "\xe1\xf0\x01"},
                                          {DType::Int2, "\xc9\x01"},
                                          {DType::Float4E2M1, "\xc2\xa0\x02"}}));
  const Tensor tensor = Tensor::ofIntegers(type, {5}, {1, -2, 0, -1, 1});
  const TemporaryDirectory folder;
  writeTensorProto(folder / "t.pb", tensor, "t");
  CHECK(readFile(folder / "t.pb").ends_with(packed));
  CHECK(valuesOf(readTensorProto(folder / "t.pb")) == Reals{1, -2, 0, -1, 1});
  CHECK_THAT(failureOf(ErrorKind::Usage, [&] { writeNpy(folder / "t.npy", tensor); }),
             ContainsSubstring(fmt::format("NumPy has no type for {}", type)));
}

TEST_CASE("a library names the narrow type that it wants") {
  const TemporaryDirectory folder;
  compile(importModelText("g (float8e5m2[2] x) => (float[2] y) { y = Cast<to=1>(x) }"),
          {.library = folder / "m.so"});
  const Tensors inputs{Tensor(DType::Int4, {2})};
  CHECK_THAT(failureOf(ErrorKind::Usage, [&] { CompiledModel(folder / "m.so").run(inputs); }),
             ContainsSubstring("float8_e5m2") && ContainsSubstring("int4"));
}

} // namespace
} // namespace modelc::test
