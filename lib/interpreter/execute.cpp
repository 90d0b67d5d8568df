#include "interpreter/execute.h"

#include "interpreter/rounding_noise.h"
#include "interpreter/trees.h"
#include "ir/expr/shape.h"
#include "support/error.h"
#include "support/overloaded.h"

#include <algorithm>

namespace modelc {
namespace {

using Tensors = std::vector<Tensor>;

/// Calls `action(first, count)` for each batch of `total` points.
template <class Action> void forEachBatch(int64_t total, const Action &action) {
  for (int64_t first = 0; first < total; first += Evaluator::batchSize)
    action(first, std::min(Evaluator::batchSize, total - first));
}

/// Sums in double, so that the reference is more exact than what it is compared with.
Accumulator widened(const Accumulator &accumulator) {
  if (!accumulator.isAssociative() || accumulator.variable.dtype() != DType::Float32)
    return accumulator;
  return Accumulator::of(accumulator.combiner(), cast(DType::Float64, accumulator.element()),
                         accumulator.variable.name());
}

Tensors compute(const Reduce &reduce, const Environment &environment) {
  const Extents extents = environment.extentsOf(extentsOf(reduce.axes));
  const Extents reducedExtents = environment.extentsOf(extentsOf(reduce.reduced));
  const int64_t terms = elementCount(reducedExtents);
  Tensors results;
  Exprs variables, initials, nexts;
  for (const Accumulator &given : reduce.accumulators) {
    const Accumulator accumulator = reduce.accumulators.size() == 1 ? widened(given) : given;
    results.emplace_back(given.variable.dtype(),
                         reduce.isRunning ? concat(extents, reducedExtents) : extents);
    variables.push_back(accumulator.variable);
    initials.push_back(accumulator.initial);
    nexts.push_back(accumulator.next);
  }

  Evaluator start(initials, environment);
  Evaluator update(nexts, environment);
  std::vector<std::vector<Scalar>> state(results.size());
  const auto takeState = [&](Evaluator &from, const Exprs &roots, int64_t count) {
    from.run(count);
    for (size_t a = 0; a < state.size(); ++a)
      state[a].assign(from.column(roots[a]).begin(), from.column(roots[a]).begin() + count);
  };
  const auto save = [&](int64_t position, int64_t stride) {
    for (size_t a = 0; a < state.size(); ++a)
      for (size_t i = 0; i < state[a].size(); ++i)
        results[a].set(position + (i * stride), state[a][i]);
  };
  forEachBatch(elementCount(extents), [&](int64_t first, int64_t count) {
    start.setPoints(reduce.axes, extents, first, count);
    update.setPoints(reduce.axes, extents, first, count);
    takeState(start, initials, count);
    for (int64_t term = 0; term < terms; ++term) {
      update.setPoints(reduce.reduced, reducedExtents, term, 1);
      for (const Expr &axis : reduce.reduced)
        std::ranges::fill(update.column(axis).first(count), Scalar(update.column(axis)[0]));
      for (size_t a = 0; a < state.size(); ++a)
        std::ranges::copy(state[a], update.column(variables[a]).begin());
      takeState(update, nexts, count);
      if (reduce.isRunning)
        save((first * terms) + term, terms);
    }
    if (!reduce.isRunning)
      save(first, 1);
  });
  return results;
}

/// The rows of a matrix whose columns are the points of `reduced`.
std::vector<double> rowsOf(const Expr &element, const Exprs &axes, const Exprs &reduced,
                           const Environment &environment) {
  const Tensor rows = compute(Map{concat(axes, reduced), element}, environment);
  std::vector<double> values(rows.size());
  for (int64_t i = 0; i < rows.size(); ++i)
    values[i] = rows.realAt(i);
  return values;
}

/// Evaluates each operand once, then takes dot products: far quicker than the general Reduce.
Tensor compute(const MatMul &matMul, const Environment &environment) {
  const Extents extents = environment.extentsOf(extentsOf(matMul.axes));
  Tensor result(matMul.lhs.dtype(), extents);
  if (!isFloat(result.dtype()) || result.size() == 0)
    return compute(matMul.asReduce(), environment)[0];

  const auto operand = [&](const Expr &element) {
    const Exprs own = axesUsed(element, matMul.axes);
    const Expr row = cast(DType::Int64, flatten(own, extentsOf(own)));
    return std::pair(rowsOf(element, own, matMul.reduced, environment),
                     compute(Map{matMul.axes, row}, environment));
  };
  const auto [lhs, lhsRow] = operand(matMul.lhs);
  const auto [rhs, rhsRow] = operand(matMul.rhs);
  const int64_t kExtent = environment.valueOf(pointCount(matMul.reduced));
  for (int64_t i = 0; i < result.size(); ++i) {
    const double *a = lhs.data() + (lhsRow.at(i).integer() * kExtent);
    const double *b = rhs.data() + (rhsRow.at(i).integer() * kExtent);
    double sum = 0;
    for (int64_t k = 0; k < kExtent; ++k)
      sum += a[k] * b[k];
    result.set(i, Scalar::ofReal(sum));
  }
  return result;
}

Tensor compute(const Conv &conv, const Environment &environment) {
  const MatMul matMul = conv.asMatMul();
  const Tensor channelsLast = compute(matMul, environment);
  const Expr position = cast(DType::Int64, flatten(conv.resultIndices(matMul.axes), conv.shape));
  const Tensor positions = compute(Map{matMul.axes, position}, environment);
  Tensor result(channelsLast.dtype(), environment.extentsOf(conv.shape));
  for (int64_t i = 0; i < result.size(); ++i)
    result.set(positions.at(i).integer(), channelsLast.at(i));
  return result;
}

Tensor compute(const TreeEnsemble &trees, const Environment &environment) {
  return combineVotes(*trees.forest, compute(trees.features, environment));
}

Tensor concatenate(const Node &node, size_t axis, const Environment &environment) {
  const Extents extents = environment.extentsOf(node.outputs[0].shape());
  Tensor result(node.outputs[0].dtype(), extents);
  const int64_t rows = elementCount({extents.begin(), extents.begin() + axis});
  auto out = result.mutableBytes().begin();
  for (int64_t row = 0; row < rows; ++row) {
    for (const Value &part : node.inputs) {
      const std::span<const std::byte> bytes = environment.tensorOf(part).bytes();
      const size_t length = bytes.size() / rows;
      out = std::ranges::copy(bytes.subspan(row * length, length), out).out;
    }
  }
  return result;
}

Tensor applyUpdates(const Scatter &scatter, const Value &base, const Environment &environment) {
  const Exprs points = concat(scatter.axes, scatter.ordered);
  const Expr position = cast(DType::Int64, flatten(scatter.indices, base.shape()));
  const Tensor positions = compute(Map{points, position}, environment);
  const Tensor updates = compute(Map{points, scatter.update}, environment);
  Tensor result(base.dtype(), environment.extentsOf(base.shape()));
  std::ranges::copy(environment.tensorOf(base).bytes(), result.mutableBytes().begin());
  for (int64_t i = 0; i < updates.size(); ++i) {
    const Scalar old = result.at(positions.at(i).integer());
    Scalar value = updates.at(i);
    if (scatter.combiner)
      applyOp(*scatter.combiner, base.dtype(), base.dtype(), {&old, 1}, {&value, 1}, {&value, 1});
    result.set(positions.at(i).integer(), value);
  }
  return result;
}

/// Gives the body's measured symbols a value, since they may be read even if the loop makes no
/// trip.
void giveDefaultSizes(const std::vector<Node> &body, Environment &environment) {
  for (const Node &node : body) {
    Exprs symbols = node.as<Measure>() ? node.as<Measure>()->symbols : Exprs{};
    if (const auto *loop = node.as<Loop>()) {
      symbols = {loop->iteration};
      for (const auto &carried : loop->symbols)
        symbols.push_back(carried.current);
    }
    for (const Expr &symbol : symbols)
      environment.symbols.try_emplace(symbol, clamp(0, symbol.bounds().min, symbol.bounds().max));
    if (const std::vector<Node> *inner = bodyOf(node))
      giveDefaultSizes(*inner, environment);
  }
}

Tensors iterate(const Loop &loop, Environment &environment) {
  const auto carry = [&](auto Loop::State::*state, auto Loop::Carried<Expr>::*symbol) {
    for (const Loop::State &carried : loop.states)
      environment.tensors.insert_or_assign(carried.current, environment.tensorOf(carried.*state));
    Exprs values;
    for (const auto &carried : loop.symbols)
      values.emplace_back(environment.valueOf(carried.*symbol));
    for (size_t i = 0; i < values.size(); ++i)
      environment.symbols[loop.symbols[i].current] = values[i];
  };
  giveDefaultSizes(loop.body, environment);
  carry(&Loop::State::initial, &Loop::Carried<Expr>::initial);
  std::vector<std::vector<std::byte>> stacked(loop.stacks.size());
  const int64_t trips = environment.valueOf(loop.tripCount);
  environment.symbols[loop.iteration] = 0;
  for (int64_t trip = 0; trip < trips && environment.valueOf(loop.keepGoing); ++trip) {
    for (const Node &node : loop.body)
      execute(node, environment);
    for (size_t i = 0; i < stacked.size(); ++i)
      std::ranges::copy(environment.tensorOf(loop.stacks[i].slice).bytes(),
                        std::back_inserter(stacked[i]));
    carry(&Loop::State::next, &Loop::Carried<Expr>::next);
    environment.symbols[loop.iteration] = trip + 1;
  }

  Tensors results;
  for (const Loop::State &state : loop.states)
    results.push_back(environment.tensorOf(state.current));
  for (size_t i = 0; i < stacked.size(); ++i) {
    const Value &stack = loop.stacks[i].stacked;
    Tensor &tensor = results.emplace_back(stack.dtype(), environment.extentsOf(stack.shape()));
    invariant(stacked[i].size() == tensor.bytes().size(), "the slices of a stack differ in size");
    std::ranges::copy(stacked[i], tensor.mutableBytes().begin());
  }
  return results;
}

Tensors callPlugin(const Node &node, const Extern &custom, const Environment &environment) {
  if (!custom.evaluate)
    throw modelError("the interpreter cannot run {}: its plug-in has no reference routine",
                     node.origins[0].opType);
  Tensors inputs, outputs;
  for (const Value &input : node.inputs)
    inputs.push_back(environment.tensorOf(input));
  for (const Value &output : node.outputs)
    outputs.emplace_back(output.dtype(), environment.extentsOf(output.shape()));
  custom.evaluate(inputs, outputs);
  return outputs;
}

void executeBody(const Node &node, const Composite &composite, Environment &environment) {
  for (const Node &inner : composite.body)
    execute(inner, environment);
  for (const Node &inner : composite.body)
    for (const Value &value : inner.outputs)
      if (!std::ranges::contains(node.outputs, value))
        environment.tensors.erase(value);
}

} // namespace

Tensor compute(const Map &map, const Environment &environment) {
  Tensor result(map.value.dtype(), environment.extentsOf(extentsOf(map.axes)));
  Evaluator evaluator({map.value}, environment);
  const std::span<const Scalar> values = evaluator.column(map.value);
  forEachBatch(result.size(), [&](int64_t first, int64_t count) {
    evaluator.setPoints(map.axes, result.extents(), first, count);
    evaluator.run(count);
    for (int64_t i = 0; i < count; ++i)
      result.set(first + i, values[i]);
  });
  return result;
}

void execute(const Node &node, Environment &environment) {
  Tensors results = std::visit(
      Overloaded{[&](const Composite &composite) {
                   executeBody(node, composite, environment);
                   return Tensors{};
                 },
                 [&](const Reduce &reduce) { return compute(reduce, environment); },
                 [&](const Concat &concat) {
                   return Tensors{concatenate(node, concat.axis, environment)};
                 },
                 [&](const Scatter &scatter) {
                   return Tensors{applyUpdates(scatter, node.inputs[0], environment)};
                 },
                 [&](const Measure &measure) {
                   for (size_t i = 0; i < measure.symbols.size(); ++i)
                     environment.symbols[measure.symbols[i]] =
                         environment.tensorOf(node.inputs[0]).at(i).integer();
                   return Tensors{};
                 },
                 [&](const Requirement &requirement) {
                   environment.check(requirement);
                   return Tensors{};
                 },
                 [&](const Loop &loop) { return iterate(loop, environment); },
                 [&](const Extern &custom) { return callPlugin(node, custom, environment); },
                 [&](const auto &primitive) { return Tensors{compute(primitive, environment)}; }},
      node.operation);
  if (environment.noise)
    environment.noise->apply(node, environment, results);
  for (size_t i = 0; i < results.size(); ++i)
    environment.tensors.insert_or_assign(node.outputs[i], results[i]);
}

} // namespace modelc
