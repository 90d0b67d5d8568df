#include "tune/workload.h"

#include "ir/expr/rewrite.h"
#include "ir/expr/typical.h"
#include "runner/seeded_inputs.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace modelc {
namespace {

/// What the model requires a dimension to equal, as a mask's length must the cache's and the
/// tokens' together, unless it broadcasts. Undefined if nothing.
Expr definitionOf(const Expr &symbol, const Graph &graph) {
  for (const auto &[condition, message] : graph.requirements)
    for (const Expr &equation : collect({condition}, Op::Equal))
      for (const size_t side : {0, 1})
        if (equation.operand(side) == symbol && !equation.operand(1 - side).isConstant())
          return equation.operand(1 - side);
  return {};
}

int64_t assumedValue(const Expr &symbol, const CompiledLibrary &library) {
  const auto isBatchOf = [&](const PortInfo &input) {
    return input.axes.size() > 1 && input.axes[0].text == symbol.name();
  };
  if (!hasDimension(library.inputs(), symbol.name()))
    return typicalValue(symbol, 0);
  return typicalValue(symbol, std::ranges::any_of(library.inputs(), isBatchOf) ? assumed::batch
                                                                               : assumed::extent);
}

void completeDimensions(Workload &workload, const Graph &graph, const CompiledLibrary &library) {
  DimensionValues &values = workload.dimensions;
  const Exprs symbols = graph.symbols();
  const auto assume = [&](const Expr &symbol) {
    values[symbol.name()] = workload.assumed[symbol.name()] = assumedValue(symbol, library);
  };
  for (const Expr &symbol : symbols) {
    if (const std::optional<int64_t> stated = statedValue(symbol))
      values.try_emplace(symbol.name(), *stated);
    else if (!values.contains(symbol.name()) && !definitionOf(symbol, graph).defined())
      assume(symbol);
  }
  for (const Expr &symbol : symbols) {
    if (values.contains(symbol.name()))
      continue;
    if (const std::optional<int64_t> value = valueAt(definitionOf(symbol, graph), values))
      values[symbol.name()] = *value;
    else
      assume(symbol);
  }
}

std::vector<Tensor> seededAt(std::span<const PortInfo> ports, DimensionValues dimensions) {
  std::erase_if(dimensions, [&](const auto &one) { return !hasDimension(ports, one.first); });
  return seededInputs(ports, dimensions);
}

} // namespace

Workload workloadFor(const Graph &graph, const CompiledLibrary &library,
                     const std::optional<std::vector<Tensor>> &given) {
  Workload workload;
  if (given)
    workload.dimensions = dimensionsOf(library.inputs(), *given);
  completeDimensions(workload, graph, library);
  workload.inputs = given ? *given : seededAt(library.inputs(), workload.dimensions);
  for (const PortInfo &state : library.states()) {
    const auto hasGrown = [&](const AxisInfo &axis) {
      return workload.dimensions.contains(axis.text) && workload.dimensions.at(axis.text) > 0 &&
             !hasDimension(library.inputs(), axis.text);
    };
    if (std::ranges::any_of(state.axes, hasGrown))
      workload.states.emplace(state.name, seededAt({&state, 1}, workload.dimensions).front());
  }
  return workload;
}

std::optional<int64_t> valueAt(const Expr &formula, const DimensionValues &dimensions) {
  Substitution values;
  for (const Expr &symbol : collect({formula}, Op::Symbol))
    if (dimensions.contains(symbol.name()))
      values[symbol] = dimensions.at(symbol.name());
  return substitute(formula, values).asInteger();
}

std::string toString(const DimensionValues &dimensions) {
  std::vector<std::string> assignments;
  for (const auto &[name, value] : dimensions)
    assignments.push_back(fmt::format("{}={}", name, value));
  return fmt::format("{}", fmt::join(assignments, ", "));
}

} // namespace modelc
