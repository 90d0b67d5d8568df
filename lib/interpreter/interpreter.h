// The reference interpreter, which checks compiled code and folds constants. It evaluates
// primitives without optimizing them, and sums in double.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// Called with each result of each node.
using ResultObserver = std::function<void(const Node &, const Value &, const Tensor &)>;

/// The inputs and the outputs that are not states.
Values inputPorts(const Graph &graph);
Values outputPorts(const Graph &graph);

/// Runs a graph on its ports; any states are as in a new context. Inputs of the wrong type or
/// shape, and bad indices in them, are usage errors.
std::vector<Tensor> interpret(const Graph &graph, std::span<const Tensor> inputs,
                              const ResultObserver &observer = {}, uint64_t seed = 0);

/// Constant-folds a node that reads only constants and mentions no symbol. An omitted output is
/// empty. Returns nothing for any other node, or if a result is a large splat, or is larger than
/// both the inputs and 4 MiB. A bad index is a model error.
std::optional<std::vector<std::optional<Tensor>>> foldNode(const Node &node);

/// Whether `e` mentions no symbol and loads only from constants.
bool isKnownWhenCompiling(const Expr &e);

/// Evaluates a Map of static shape whose value isKnownWhenCompiling().
Tensor evaluate(const Map &map);

/// The value of an expression of symbols, given theirs.
int64_t evaluate(const Expr &index, const std::unordered_map<Expr, Expr> &symbols);

} // namespace modelc
