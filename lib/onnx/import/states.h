// Applies --state: pairs inputs with outputs, and works out how each state starts and grows.
#pragma once

#include "onnx/file/source_model.h"
#include "onnx/import/import.h"

namespace modelc {

/// For each input that is a state, its output.
using StatePairs = std::map<std::string, std::string>;

/// Expands the patterns. An input that fits a pattern but has no output remains a port.
StatePairs pairStates(const SourceModel &model, const ImportOptions &options);

/// The dimensions of states that the file leaves symbolic, but the operators fix.
std::map<std::string, int64_t> impliedDimensions(const Graph &graph, const StatePairs &pairs);

/// Fills `graph.states`, and requires that each output fits its input.
void addStates(Graph &graph, const SourceGraph &source, const StatePairs &pairs);

} // namespace modelc
