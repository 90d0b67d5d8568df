// The meaning of each operation on each element type, at the values where hardware disagrees.
#include "models/model_writer.h"
#include "models/targets.h"

#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include <cmath>
#include <cstring>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::ContainsSubstring;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();
const Tolerance exact{.rtol = 0, .atol = 0};

const std::vector<std::string> signedTypes{"int8", "int16", "int32", "int64"};
const std::vector<std::string> unsignedTypes{"uint8", "uint16", "uint32", "uint64"};
const std::vector<std::string> floatTypes{"float16", "bfloat16", "float", "double"};

constexpr int64_t edgeCount = 15;

Tensor edgeValues(DType type) {
  if (isFloat(type))
    return Tensor::ofReals(type, {edgeCount},
                           {0, -0.0, 1, -1, 0.5, -2.5, 3.5, 300.75, -70000, 3e9, 1e19, -1e30,
                            infinity, -infinity, notANumber});
  return Tensor::ofIntegers(type, {edgeCount},
                            {0, 1, -1, 2, -2, 7, -7, 8, 31, 33, 64, 100, 0x123456789abcdef,
                             lowestValue(type).integer(), highestValue(type).integer()});
}

/// Each input holds the edge values of its type. Two of them, a row and a column, make all pairs.
void checkOnEdgeValues(const ModelWriter &writer) {
  const Model model = parseModel(writer.text());
  Tensors inputs;
  for (const Value &input : model.graph.inputs)
    inputs.push_back(edgeValues(input.dtype()).reshaped(staticExtents(input.shape()).value()));
  checkOnInputs(model, bothDevices(), {inputs}, exact);
}

void addOperations(ModelWriter &writer, const std::string &type,
                   const std::vector<std::string> &unary, const std::vector<std::string> &binary) {
  const std::string a = writer.input(fmt::format("{}[{},1]", type, edgeCount));
  const std::string b = writer.input(fmt::format("{}[{}]", type, edgeCount));
  for (const std::string &operation : unary)
    writer.output(writer.node(operation, {b}));
  for (const std::string &operation : binary)
    writer.output(writer.node(operation, {a, b}));
}

const std::vector<std::string> arithmetic{"Add", "Sub", "Mul",   "Div",  "Mod<fmod=1>",
                                          "Min", "Max", "Equal", "Less", "GreaterOrEqual"};

} // namespace

TEST_CASE("integer operations, with overflow and division by 0 and -1") {
  const auto binary = concat(arithmetic, {"Mod", "BitwiseAnd", "BitwiseOr", "BitwiseXor"});
  ModelWriter writer;
  for (const std::string &type : signedTypes)
    addOperations(writer, type, {"Neg", "Abs", "Sign", "BitwiseNot"}, binary);
  for (const std::string &type : unsignedTypes)
    addOperations(
        writer, type, {"Sign", "BitwiseNot"},
        concat(binary, {R"(BitShift<direction="LEFT">)", R"(BitShift<direction="RIGHT">)"}));
  addOperations(writer, "bool", {"Not"}, {"And", "Or", "Xor", "Equal"});
  checkOnEdgeValues(writer);
}

TEST_CASE("float operations, with NaN and infinity") {
  ModelWriter writer;
  for (const std::string &type : floatTypes)
    addOperations(writer, type,
                  {"Neg", "Abs", "Sign", "Relu", "Floor", "Ceil", "Sqrt", "IsNaN", "IsInf",
                   "ReduceMax", "ReduceMin"},
                  arithmetic);
  addOperations(writer, "float", {"Round", "ArgMax", "ArgMin"}, {});
  checkOnEdgeValues(writer);
}

TEST_CASE("casts between all element types") {
  std::vector<std::string> casts;
  for (const int code : {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16})
    casts.push_back(fmt::format("Cast<to={}>", code));
  ModelWriter writer;
  for (const std::string &type : concat(signedTypes, unsignedTypes, floatTypes, {"bool"}))
    addOperations(writer, type, casts, {});
  checkOnEdgeValues(writer);
}

TEST_CASE("functions of floats") {
  std::vector<std::string> calls;
  for (const char *type : {"float", "double"}) {
    for (const char *name : {"Exp", "Log", "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan",
                             "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh", "Softplus", "Elu"})
      calls.push_back(fmt::format("{}({}[19])", name, type));
    calls.push_back(fmt::format("Pow({0}[19], {0}[19])", type));
  }
  checkAgainstInterpreter(independent(calls), bothDevices(), {{}}, {.rtol = 2e-6});
}

TEST_CASE("a power is exact whenever its type can hold it") {
  const Model model = parseModel(R"(
    g (double[n] base, double[n] exponent) => (real, single, floored, whole, narrow, fifth) {
      real = Pow(base, exponent)
      b = Cast<to=1>(base)
      e = Cast<to=1>(exponent)
      single = Pow(b, e)
      floored = Floor(single)
      b64 = Cast<to=7>(base)
      whole = Pow(b64, e)
      b32 = Cast<to=6>(base)
      narrow = Pow(b32, exponent)
      five = Constant<value_float=5.0>()
      fifth = Pow(b64, five)
    })");
  const std::vector<std::array<double, 3>> powers{
      {3, 1, 3},      {8, 7, 2097152},  {19, 3, 6859},  {19, 2, 361},   {-3, 5, -243},
      {10, 7, 1e7},   {2, 30, 0x1p30},  {7, 0, 1},      {9, 0.5, 3},    {49, 1.5, 343},
      {81, 0.75, 27}, {2, -3, 0.125},   {4, -0.5, 0.5}, {-1, 4001, -1}, {1, 0.3, 1},
      {0, 2.5, 0},    {15, 6, 11390625}};
  const auto column = [&](DType type, auto of) {
    std::vector<double> values;
    values.reserve(powers.size());
    for (const auto &[base, exponent, result] : powers)
      values.push_back(of(base, exponent, result));
    return Tensor::ofReals(type, {std::ssize(values)}, values);
  };
  const Tensors inputs{column(DType::Float64, [](double b, double, double) { return b; }),
                       column(DType::Float64, [](double, double e, double) { return e; })};
  const auto result = [](double, double, double r) { return r; };
  const Tensors expected{
      column(DType::Float64, result),
      column(DType::Float32, result),
      column(DType::Float32, [](double, double, double r) { return std::floor(r); }),
      column(DType::Int64, result),
      column(DType::Int32, result),
      column(DType::Int64, [](double b, double, double) { return b * b * b * b * b; })};
  for (const TestTarget &target : bothDevices()) {
    const Tensors actual = Executable(model, target).run(inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      CAPTURE(target.name, model.graph.outputs[i].name());
      CHECK(elementsOf(actual[i]) == elementsOf(expected[i]));
    }
  }
}

TEST_CASE("powers of zero, infinity and NaN, and those that overflow") {
  const Model model = independent({"Pow(float[15,1], float[15])", "Pow(double[15,1], double[15])"});
  Tensors inputs;
  for (const Value &input : model.graph.inputs)
    inputs.push_back(edgeValues(input.dtype()).reshaped(staticExtents(input.shape()).value()));
  // CUDA's powf may be 4 units in the last place from the rounded result.
  checkOnInputs(model, bothDevices(), {inputs}, {.rtol = 4 * 0x1p-23});
}

TEST_CASE("conversions of every half value, and of the floats around each tie") {
  constexpr int64_t count = 1 << 16;
  Tensors inputs;
  for (const DType type : {DType::Float16, DType::BFloat16}) {
    Tensor halves(type, {count});
    for (int64_t bits = 0; bits < count; ++bits)
      std::memcpy(&halves.mutableBytes()[2 * bits], &bits, 2);
    std::vector<double> floats;
    for (int64_t bits = 0; bits < count; ++bits) {
      // The step before serves the largest finite value too, whose successor is infinite.
      const double value = halves.realAt(bits);
      const double next = halves.realAt((bits + 1) % count);
      const double step = std::isinf(next) ? value - halves.realAt(bits - 1) : next - value;
      const auto tie = static_cast<float>(value + (step / 2));
      floats.insert(floats.end(),
                    {value, std::nextafter(tie, 0.0F), tie, std::nextafter(tie, 2 * tie)});
    }
    inputs.insert(inputs.end(), {halves, Tensor::ofReals(DType::Float32, {count, 4}, floats)});
  }
  checkOnInputs(independent({"Cast<to=1>(float16[65536])", "Cast<to=10>(float[65536,4])",
                             "Cast<to=1>(bfloat16[65536])", "Cast<to=16>(float[65536,4])"}),
                bothDevices(), {inputs}, exact);
}

TEST_CASE("an index out of range is reported with the name of its tensor") {
  const Model model = parseModel(R"(
    g (float[5,12] table, int64[3] rows, int32[9] columns, float[12,8] w) => (y, z) {
      picked = Gather(table, rows)
      y = MatMul(picked, w)
      z = Gather<axis=1>(table, columns)
    })");
  const auto inputs = [&](int64_t row, int64_t column) {
    return Tensors{seededInputs(model)[0], Tensor::ofIntegers(DType::Int64, {3}, {0, row, 1}),
                   Tensor::ofIntegers(DType::Int32, {9}, {0, 1, 2, 3, 4, 5, 6, 7, column})};
  };
  checkOnInputs(model, bothDevices(), {inputs(4, 11), inputs(-5, -12)});
  for (const TestTarget &target : bothDevices()) {
    CAPTURE(target.name);
    const Executable executable(model, target);
    const auto failure = [&](int64_t row, int64_t column) {
      return errorOf(ErrorKind::Usage, [&] { executable.run(inputs(row, column)); });
    };
    for (const int64_t row : {int64_t{5}, int64_t{-6}, int64_t{1} << 32, INT64_MIN, INT64_MAX})
      CHECK_THAT(failure(row, 0), ContainsSubstring("'rows'"));
    for (const int64_t column : {12, -13, INT32_MIN, INT32_MAX})
      CHECK_THAT(failure(0, column), ContainsSubstring("'columns'"));
  }
}
