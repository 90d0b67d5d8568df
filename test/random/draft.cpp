#include "random/draft.h"

#include "interpreter/interpreter.h"
#include "ir/tensor/onnx_types.h"
#include "support/error.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

namespace modelc::test {
namespace {

/// Tame values lie within float16's normal range, with room to add a few.
constexpr double largestTame = 0x1p13;
constexpr double smallestTame = 0x1p-14;
/// A result whose error may exceed this share of its largest element would test too little.
constexpr double bluntestError = 1.0 / 16;

/// The extents at which schedules change: vectors of 4, 8 and 16 lanes; CPU tiles of up to 8 rows
/// and 8 vectors; CUDA's warps, tiles and variants for over 256 rows; the splits of a long row.
constexpr std::array edges{2,  4,  4,  6,  8,  8,  12,  16,  16,  16,   24,
                           32, 32, 48, 64, 64, 96, 128, 128, 256, 1024, 4096};

std::string typeText(DType type, const std::string &shape) {
  return onnxTypeName(toOnnxType(type)) + (shape == "[]" ? "" : shape);
}

double lowestSetBit(double x) {
  int exponent = 0;
  const auto digits = static_cast<uint64_t>(std::ldexp(std::frexp(std::abs(x), &exponent), 53));
  return std::ldexp(1.0, exponent - 53 + std::countr_zero(digits));
}

Operand measured(std::string name, Shape shape, Tensors values) {
  Operand x{std::move(name), values[0].dtype(), std::move(shape), std::move(values)};
  x.unit = largestTame;
  for (const Tensor &tensor : x.values) {
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const double element = tensor.realAt(i);
      x.isFinite &= std::isfinite(element);
      if (std::isfinite(element) && element != 0) {
        x.largest = std::max(x.largest, std::abs(element));
        x.unit = std::min(x.unit, lowestSetBit(element));
      }
    }
  }
  return x;
}

/// Whether each multiple of `unit` up to `largest` is a number of that type.
bool holdsMultiples(DType type, double unit, double largest) {
  return unit >= smallestTame && largest <= 2 * unit / epsilonOf(type);
}

/// The results of a model of one node, whose operands are constants.
Tensors interpretNode(const std::string &line, const std::vector<std::string> &results,
                      const Operands &operands, size_t run) {
  ModelText model{.nodes = {line}, .outputs = results};
  for (const Operand &operand : operands) {
    const Tensor &tensor = operand.values[run];
    if (model.options.constants.emplace(operand.name, tensor).second)
      model.inputs.push_back(
          fmt::format("{} {}", typeText(tensor.dtype(), toString(tensor.extents())), operand.name));
  }
  return interpret(model.import(), {});
}

} // namespace

double epsilonOf(DType type) {
  require(type >= DType::Float16 && type <= DType::Float64);
  if (isHalf(type))
    return type == DType::Float16 ? 0x1p-10 : 0x1p-7;
  return type == DType::Float32 ? 0x1p-23 : 0x1p-52;
}

int64_t Operand::size() const { return std::ranges::max(values, {}, &Tensor::size).size(); }
bool Operand::isTame() const { return isFinite && largest <= largestTame; }
bool Operand::fits(DType narrow) const {
  return error == 0 && isTame() && holdsMultiples(narrow, unit, largest);
}

Draft::Draft(uint64_t seed, std::mt19937_64 &random, const CaseOptions &options)
    : random(&random), caseOptions(&options), written{.seed = seed},
      dimensions(oneIn(2) ? Case::runCount : 1) {}

int64_t Draft::between(int64_t low, int64_t high) {
  require(low <= high);
  return low + static_cast<int64_t>((*random)() % (high - low + 1));
}

std::vector<int64_t> Draft::permutation(int64_t count) {
  std::vector<int64_t> order(count);
  std::ranges::iota(order, 0);
  for (int64_t i = 1; i < count; ++i)
    std::swap(order[i], order[below(i + 1)]);
  return order;
}

int64_t Draft::edgeExtent(int64_t most) {
  std::vector<int64_t> extents{1};
  for (const int64_t edge : edges)
    for (const int64_t extent : {edge - 1, edge, edge + 1})
      if (extent <= most)
        extents.push_back(extent);
  return pick(extents);
}

Expr Draft::maybeDynamic(int64_t extent) {
  if (dimensions.size() == 1 || oneIn(2))
    return extent;
  const std::array sizes{extent, edgeExtent(extent + 2), below(2)};
  // Schedules make use of a bound, if there is one.
  const Interval range{0, oneIn(3) ? std::ranges::max(sizes) + below(2) : INT32_MAX};
  Expr dimension = symbol(newName('n'), range);
  written.model.options.dimensions[dimension.name()] = range;
  for (size_t run = 0; run < Case::runCount; ++run) {
    dimensions[run][dimension] = sizes.at(run);
    written.runs.at(run).dimensions[dimension.name()] = sizes.at(run);
  }
  return dimension;
}

Shape Draft::edgeShape(int64_t rank) {
  Shape shape(rank);
  int64_t room = options().mostElements / pick({1, 4, 16});
  // Shares out the size limit, or the first axes would use it up and leave the others at 1.
  int64_t axesLeft = rank;
  for (const int64_t axis : permutation(rank)) {
    shape[axis] = maybeDynamic(edgeExtent(room >> (2 * --axesLeft)));
    room /= most(shape[axis]);
  }
  return shape;
}

std::vector<int64_t> Draft::valuesOf(const Expr &extent) const {
  require(!extent.isMeasured());
  std::vector<int64_t> values;
  values.reserve(dimensions.size());
  for (const auto &inRun : dimensions)
    values.push_back(evaluate(extent, inRun));
  return values;
}

std::string Draft::newName(char prefix) {
  return fmt::format("{}{}_{}", prefix, nameCount++, written.seed);
}

Scalar Draft::anyScalar(DType type) {
  if (type == DType::Bool)
    return Scalar::ofInteger(below(2));
  if (oneIn(3)) {
    const auto bytes = std::bit_cast<std::array<std::byte, 8>>((*random)());
    return readScalar(type, bytes.data());
  }
  if (oneIn(16))
    return oneIn(2) ? lowestValue(type) : highestValue(type);
  if (!isFloat(type))
    return Scalar::ofInteger(oneIn(2) ? between(-3, 3) : between(-300, 300));
  if (oneIn(32))
    return Scalar::ofReal(pick<double>({-0.0, NAN}));
  const int64_t digits = between(-600, 600);
  return Scalar::ofReal(digits / pick({2.0, 7.0, 256.0}));
}

Tensor Draft::randomTensor(DType type, const Shape &shape, size_t run, const Contents &contents) {
  Extents extents;
  for (const Expr &extent : shape)
    extents.push_back(valuesOf(extent)[run]);
  require(elementCount(extents) <= 2 * options().mostElements);
  Tensor tensor(type, extents);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (contents.isAnything || type == DType::Bool)
      tensor.set(i, anyScalar(type));
    else if (const int64_t number = between(contents.low, contents.high); isFloat(type))
      tensor.set(i, Scalar::ofReal(number * contents.unit));
    else
      tensor.set(i, Scalar::ofInteger(number));
  }
  return tensor;
}

Operand Draft::input(DType type, const Shape &shape, const Contents &contents) {
  // An input's axis cannot be declared as a formula.
  require(std::ranges::all_of(shape, [](const Expr &extent) { return extent.operands().empty(); }));
  Tensors values;
  for (size_t run = 0; run < dimensions.size(); ++run)
    values.push_back(randomTensor(type, shape, run, contents));
  for (size_t run = 0; run < Case::runCount; ++run)
    written.runs.at(run).inputs.push_back(values[run % values.size()]);
  const std::string name = newName('x');
  written.model.inputs.push_back(fmt::format("{} {}", typeText(type, toString(shape)), name));
  return measured(name, shape, values);
}

Operand Draft::constant(const Tensor &tensor) {
  const std::string name = newName('w');
  written.model.inputs.push_back(
      fmt::format("{} {}", typeText(tensor.dtype(), toString(tensor.extents())), name));
  written.model.options.constants.emplace(name, tensor);
  return measured(name, toShape(tensor.extents()), Tensors(dimensions.size(), tensor));
}

Operand Draft::weight(DType type, const Shape &shape, const Contents &contents) {
  require(staticExtents(shape).has_value());
  return constant(randomTensor(type, shape, 0, contents));
}

Operand Draft::fresh(DType type, const Shape &shape, const Contents &contents) {
  return staticExtents(shape) && !oneIn(3) ? weight(type, shape, contents)
                                           : input(type, shape, contents);
}

Operand Draft::scalar(DType type, double value) {
  return constant(Tensor::ofReals(type, {}, {value}));
}

Operand Draft::literal(const Tensor &tensor, const std::string &elements) {
  const std::string name = newName('c');
  written.model.literals.push_back(fmt::format(
      "{} {} = {{{}}}", typeText(tensor.dtype(), toString(tensor.extents())), name, elements));
  return measured(name, toShape(tensor.extents()), Tensors(dimensions.size(), tensor));
}

Operand Draft::integers(const std::vector<int64_t> &values) {
  return literal(Tensor::ofIntegers(DType::Int64, {std::ssize(values)}, values),
                 fmt::format("{}", fmt::join(values, ",")));
}

Operand Draft::floats(const std::vector<double> &values) {
  return literal(Tensor::ofReals(DType::Float32, {std::ssize(values)}, values),
                 fmt::format("{}", fmt::join(values, ",")));
}

Operands Draft::addNode(const std::string &operation, const Operands &operands,
                        size_t resultCount) try {
  std::vector<std::string> operandNames, names(resultCount);
  for (const Operand &operand : operands)
    operandNames.push_back(operand.name);
  std::ranges::generate(names, [&] { return newName('t'); });
  const std::string line = fmt::format("  [{}] {} = {}({})\n", names[0], fmt::join(names, ", "),
                                       operation, fmt::join(operandNames, ", "));
  written.model.nodes.push_back(line);

  ModelText soFar = written.model;
  soFar.outputs = names;
  const Values outputs = soFar.import().outputs;
  for (const Value &output : outputs)
    require(output.hasMeasuredShape() || most(output.size()) <= options().mostElements);

  std::vector<Tensors> values(resultCount);
  for (size_t run = 0; run < dimensions.size(); ++run) {
    const Tensors tensors = interpretNode(line, names, operands, run);
    for (size_t i = 0; i < resultCount; ++i)
      values[i].push_back(tensors[i]);
  }
  Operands results;
  for (size_t i = 0; i < resultCount; ++i)
    results.push_back(measured(names[i], outputs[i].shape(), values[i]));
  return results;
} catch (const Error &error) {
  // The importer knows best which types and shapes an operator takes.
  require(error.kind() != ErrorKind::Model && error.kind() != ErrorKind::Usage);
  throw error.withNote(written.model.text());
}

Operands Draft::exact(const std::string &operation, const Operands &operands, size_t resultCount) {
  require(std::ranges::all_of(operands, [](const Operand &x) { return x.error == 0; }));
  return addNode(operation, operands, resultCount);
}

Operand Draft::exact(const std::string &operation, const Operands &operands) {
  return exact(operation, operands, 1)[0];
}

Operand Draft::move(const std::string &operation, const Operands &operands) {
  Operand result = addNode(operation, operands, 1)[0];
  result.error = std::ranges::max(operands, {}, &Operand::error).error;
  return result;
}

Operand Draft::compute(const std::string &operation, const Operands &operands,
                       const Arithmetic &arithmetic) {
  if (!isFloat(operands[0].type))
    return exact(operation, operands);
  require(std::ranges::all_of(operands, &Operand::isTame));
  Operand result = addNode(operation, operands, 1)[0];
  require(result.largest <= largestTame);

  const DType working = arithmeticType(result.type);
  const double scale = std::max({arithmetic.scale, result.largest, smallestTame});
  if (arithmetic.inherited == 0 && holdsMultiples(working, arithmetic.unit, scale) &&
      holdsMultiples(result.type, arithmetic.unit, result.largest))
    return result;
  // Each rounding is off by half an epsilon, in the library and in the interpreter.
  result.error = arithmetic.inherited + (arithmetic.roundings * epsilonOf(working) * scale);
  if (result.type != working)
    result.error += epsilonOf(result.type) * std::max(result.largest + result.error, smallestTame);
  return result;
}

void Draft::keep(const Operand &result, std::string_view generator) {
  require(result.error <= bluntestError * result.largest);
  // Whatever follows from an empty tensor tests little.
  const bool isDeadEnd = result.isFinal || (result.size() == 0 && !oneIn(4));
  (isDeadEnd ? finals : kept).push_back(result);
  if (!generator.empty())
    written.generators.push_back(generator);
}

Case Draft::finish() {
  Operands outputs = finals;
  for (size_t i = 1; i < kept.size(); ++i) {
    const auto reads = [&](const std::string &node) {
      return node.substr(node.find('=')).contains(kept[i].name);
    };
    if (std::ranges::none_of(written.model.nodes, reads) || oneIn(4))
      outputs.push_back(kept[i]);
  }
  for (const Operand &output : outputs) {
    written.model.outputs.push_back(output.name);
    written.errors.push_back(output.error);
    for (size_t run = 0; run < Case::runCount; ++run)
      written.runs.at(run).expected.push_back(output.values[run % output.values.size()]);
  }
  return written;
}

} // namespace modelc::test
