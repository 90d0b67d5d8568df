// Runs one node of a graph in the interpreter.
#pragma once

#include "interpreter/evaluator.h"
#include "ir/graph/graph.h"

namespace modelc {

/// Computes a node's outputs and adds them to the environment.
void execute(const Node &node, Environment &environment);

Tensor compute(const Map &map, const Environment &environment);

} // namespace modelc
