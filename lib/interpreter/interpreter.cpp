#include "interpreter/interpreter.h"

#include "idioms/idioms.h"
#include "interpreter/execute.h"
#include "interpreter/rounding_noise.h"
#include "interpreter/strided_copy.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/run_seed.h"
#include "ir/expr/shape.h"
#include "ir/tensor/string_tensor.h"
#include "support/error.h"

#include <algorithm>

namespace modelc {
namespace {

/// A folded result may be larger than its inputs up to this size. Beyond it, computing the result
/// in each run is cheaper than storing it.
constexpr int64_t freelyFoldedBytes = int64_t{4} << 20;

void bindInput(const Value &input, bool isString, const Tensor &tensor, Environment &environment) {
  const auto mismatch = [&] {
    return usageError("input '{}' must be {}, not {}", input.name(), typeName(input, isString),
                      typeName(tensor));
  };
  if (tensor.dtype() != input.dtype() || (tensor.holdsStrings() && !isString) ||
      tensor.extents().size() != input.rank())
    throw mismatch();
  for (size_t i = 0; i < input.rank(); ++i) {
    const Expr &declared = input.shape()[i];
    const int64_t given = tensor.extents()[i];
    if (!declared.isConstant()) {
      if (given < declared.bounds().min || given > declared.bounds().max)
        throw mismatch().withNote(fmt::format("'{}' must lie in {}..{}", declared,
                                              declared.bounds().min, declared.bounds().max));
      environment.symbols.try_emplace(declared, given);
    }
    if (environment.valueOf(declared) != given)
      throw declared.isConstant() ? mismatch()
                                  : mismatch().withNote(fmt::format("'{}' is already {}", declared,
                                                                    environment.valueOf(declared)));
  }
  environment.tensors.emplace(input, tensor);
}

/// The bytes of the largest value that a node or its body defines. Nothing if a symbol is
/// mentioned.
std::optional<int64_t> largestResult(const Node &node) {
  Exprs mentioned = expressionsOf(node.operation);
  if (const auto *reduce = node.as<Reduce>())
    mentioned = concat(mentioned, extentsOf(reduce->reduced));
  if (const auto *matMul = node.as<MatMul>())
    mentioned = concat(mentioned, extentsOf(matMul->reduced));
  if (const auto *scatter = node.as<Scatter>())
    mentioned = concat(mentioned, extentsOf(concat(scatter->axes, scatter->ordered)));
  if (node.as<Loop>() || node.as<Measure>() || node.as<Requirement>() || node.as<Extern>() ||
      !collect(mentioned, Op::Symbol).empty())
    return std::nullopt;

  int64_t largest = 0;
  for (const Value &output : node.outputs) {
    if (output.defined() && !staticExtents(output.shape()))
      return std::nullopt;
    largest = std::max(largest, output.defined() ? *output.bytes().asInteger() : 0);
  }
  if (const auto *composite = node.as<Composite>()) {
    for (const Node &inner : composite->body) {
      const std::optional<int64_t> bytes = largestResult(inner);
      if (!bytes)
        return std::nullopt;
      largest = std::max(largest, *bytes);
    }
  }
  return largest;
}

/// Even a small result may take too many operations to fold.
bool takesTooLong(const Node &node) {
  constexpr double mostFoldedPoints = 0x1p30;
  if (const auto *composite = node.as<Composite>())
    return std::ranges::any_of(composite->body, takesTooLong);
  Shape extents;
  if (const auto *reduce = node.as<Reduce>())
    extents = extentsOf(concat(reduce->axes, reduce->reduced));
  if (const auto *matMul = node.as<MatMul>())
    extents = extentsOf(concat(matMul->axes, matMul->reduced));
  if (const auto *conv = node.as<Conv>())
    extents = concat(conv->shape, extentsOf(conv->asMatMul().reduced));
  double points = 1;
  for (const Expr &extent : extents)
    points *= static_cast<double>(extent.bounds().max);
  return points > mostFoldedPoints;
}

bool isSplat(const Node &node) {
  if (const auto *composite = node.as<Composite>())
    return std::ranges::all_of(composite->body, isSplat);
  return node.as<Map>() && node.as<Map>()->value.isConstant();
}

/// With nothing but constants at hand, a bad index is the model's fault.
template <class Action> auto blamingTheModel(const Action &action) {
  try {
    return action();
  } catch (const Error &error) {
    throw error.kind() == ErrorKind::Usage ? modelError("{}", error.what()) : error;
  }
}

std::vector<Tensor> interpretIn(Environment environment, Graph graph,
                                std::span<const Tensor> inputs, const ResultObserver &observer) {
  applyIdioms(graph);
  environment.symbols.try_emplace(runSeed(), 0);
  const Values ports = inputPorts(graph);
  if (inputs.size() != ports.size())
    throw usageError("the model takes {} inputs, not {}", ports.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    bindInput(ports[i], graph.meanings.strings.contains(ports[i].name()), inputs[i], environment);
  for (const State &state : graph.states) {
    const Value &input = graph.inputs[state.input];
    bindInput(input, graph.meanings.strings.contains(input.name()),
              {input.dtype(), environment.extentsOf(state.initialShape)}, environment);
  }
  for (const Requirement &requirement : graph.requirements)
    environment.check(requirement);

  std::unordered_map<Value, const Node *> lastReader;
  for (const Node &node : graph.nodes)
    for (const Value &value : valuesRead(node))
      lastReader[value] = &node;
  for (const Value &output : graph.outputs)
    lastReader[output] = nullptr;

  for (const Node &node : graph.nodes) {
    execute(node, environment);
    for (const Value &output : node.outputs)
      if (observer && output.defined())
        observer(node, output, environment.tensorOf(output));
    for (const Value &value : valuesRead(node))
      if (lastReader[value] == &node)
        environment.tensors.erase(value);
  }
  std::vector<Tensor> outputs;
  for (const Value &output : outputPorts(graph)) {
    const Tensor &result = environment.tensorOf(output);
    outputs.push_back(graph.meanings.strings.contains(output.name()) ? result.asStrings() : result);
  }
  return outputs;
}

Values withoutStates(const Values &values, const Graph &graph, size_t State::*side) {
  Values ports;
  for (size_t i = 0; i < values.size(); ++i)
    if (!std::ranges::contains(graph.states, i, side))
      ports.push_back(values[i]);
  return ports;
}

} // namespace

Values inputPorts(const Graph &graph) { return withoutStates(graph.inputs, graph, &State::input); }

Values outputPorts(const Graph &graph) {
  return withoutStates(graph.outputs, graph, &State::output);
}

std::vector<Tensor> interpret(const Graph &graph, std::span<const Tensor> inputs,
                              const ResultObserver &observer, uint64_t seed) {
  return interpretIn({.symbols = {{runSeed(), seed}}}, graph, inputs, observer);
}

std::vector<Tensor> interpretWithNoise(const Graph &graph, std::span<const Tensor> inputs,
                                       const RoundingNoise &noise) {
  return interpretIn({.noise = &noise}, graph, inputs, {});
}

std::optional<std::vector<std::optional<Tensor>>> foldNode(const Node &node) {
  if (node.as<Composite>() && !node.as<Composite>()->mayFold)
    return std::nullopt;
  int64_t inputBytes = 0;
  for (const Value &value : valuesRead(node)) {
    if (!value.constant())
      return std::nullopt;
    inputBytes += value.bytes().asInteger().value();
  }
  const std::optional<int64_t> resultBytes = largestResult(node);
  if (!resultBytes || *resultBytes > std::max(inputBytes, freelyFoldedBytes) || isSplat(node) ||
      takesTooLong(node))
    return std::nullopt;

  Environment environment;
  blamingTheModel([&] { execute(node, environment); });
  std::vector<std::optional<Tensor>> results;
  for (const Value &output : node.outputs)
    results.push_back(output.defined() ? std::optional(environment.tensorOf(output))
                                       : std::nullopt);
  return results;
}

bool isKnownWhenCompiling(const Expr &e) {
  return collect({e}, Op::Symbol).empty() &&
         std::ranges::all_of(loadedValues({e}), [](const Value &v) { return v.constant(); });
}

Tensor evaluate(const Map &map) {
  if (std::optional<Tensor> copy = evaluateStridedCopy(map))
    return *copy;
  // Rounded weights. A half type on the way is a float32 without loss.
  if (const Expr load = withoutCasts(map.value);
      map.value == cast(DType::BFloat16, load) && arithmeticType(load.dtype()) == DType::Float32) {
    if (const std::optional<Tensor> copy = evaluateStridedCopy({map.axes, load})) {
      Tensor rounded(DType::BFloat16, copy->extents());
      for (int64_t i = 0; i < rounded.size(); ++i)
        rounded.set(i, copy->at(i));
      return rounded;
    }
  }
  return blamingTheModel([&] { return compute(map, Environment{}); });
}

int64_t evaluate(const Expr &index, const std::unordered_map<Expr, Expr> &symbols) {
  return substitute(index, symbols).asInteger().value();
}

} // namespace modelc
