// The importer's entry points, which turn an ONNX model into a Graph.
#pragma once

#include "ir/graph/graph.h"
#include "support/files.h"

#include <set>

namespace modelc {

/// Given a composite with no body and no outputs yet, returns its one primitive, an Extern.
using CustomOperator = std::function<Node(const Node &)>;
/// By operator, as in "com.acme.Twist".
using CustomOperators = std::map<std::string, CustomOperator>;

/// What the command line says about a model.
struct ImportOptions {
  /// --dim: by the name of a symbolic dimension. Equal bounds fix it.
  std::map<std::string, Interval> dimensions;
  /// --shape: by input. An empty entry leaves that axis as the model declares it.
  std::map<std::string, std::vector<std::optional<Interval>>> shapes;
  /// --const: by input.
  std::map<std::string, Tensor> constants;
  /// --backend: those that plug-ins define.
  CustomOperators operators;
  /// Called with each external data file. Its path is based on the model's path as that was given.
  std::function<void(const Path &)> onDataFile;
  /// --keep-input: inputs that remain inputs, though they have an initializer.
  std::set<std::string> keptInputs;
  /// --typical: by the name of a symbolic dimension.
  std::map<std::string, int64_t> typicalValues;
  /// --state: an input and an output, or a pattern for each with one `*`.
  std::vector<std::pair<std::string, std::string>> states;
  /// --last-token: outputs of which only the last position along axis 1 is wanted.
  std::set<std::string> lastTokens;
  /// --split-dim: names that the model gives to axes which need not be equal.
  std::set<std::string> splitDimensions;
};

/// Reads, checks and imports a model, folding constants on the way. A file named *.onnxtxt holds
/// text.
Graph importModel(const Path &file, const ImportOptions &options = {});

/// The same for ONNX's text syntax. Without a header, the opset is 20.
Graph importModelText(std::string_view text, const ImportOptions &options = {});

/// Imports one more node at the end of a graph, and returns its outputs. Of `node`, a composite, it
/// takes the name, operator, opset, attributes, inputs and the number of outputs.
Values appendNode(Graph &graph, const Node &node, const CustomOperators &operators);

} // namespace modelc
