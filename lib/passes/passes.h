// The graph passes. Each lives in a file of its name, and returns whether it changed anything.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// Removes what no output depends on.
bool removeDeadCode(Graph &graph);

/// Removes Identity, Dropout and whatever else only copies, such as a Cast to the same type.
bool dropIdentities(Graph &graph);

/// Evaluates the nodes that read only constants, within foldNode()'s limits. The importer does so
/// too; this is for those that other passes leave.
bool foldConstants(Graph &graph);

/// Removes a run of Transposes that leaves the axes as they were.
bool cancelTransposes(Graph &graph);

/// Removes x * 1, x - 0, -(-x), Relu(Relu(x)) and the like. Only what holds for NaN, infinity and
/// the sign of zero counts, so x * 0, x - x and a float's x + 0 stay.
bool simplifyAlgebra(Graph &graph);

/// Keeps only the first of the nodes that compute the same thing from the same values.
/// Leaves control flow and custom operators alone.
bool removeCommonSubexpressions(Graph &graph);

/// Folds a BatchNormalization with constant statistics into the Conv that feeds it.
/// Leaves a Conv alone if anything else reads its result. Weights may be shared, so they are
/// copied.
bool foldScalesIntoConv(Graph &graph);

/// Makes a MatMul or Conv of two dequantized operands sum their 8-bit integers, and scale the sums.
/// In a quantized model, each that stays in float gets a remark that says why.
bool formIntegerProducts(Graph &graph);

/// Makes Concat(a, b, c) read an earlier Concat(a, b) instead of its parts, so that a DenseNet
/// block takes a linear number of kernels rather than a quadratic one.
bool extendConcats(Graph &graph);

/// Adds a remark for each node whose results may differ from ONNX Runtime's by more than rounding.
/// It changes nothing else.
bool noteDifferences(Graph &graph);

} // namespace modelc
