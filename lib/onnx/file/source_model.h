// The contents of an ONNX file as plain structs, so that the importer does not depend on Protobuf.
#pragma once

#include "ir/graph/graph.h"
#include "onnx/file/unsupported.h"

namespace modelc {

/// The newest version of the default domain whose meaning the operators implement.
constexpr int64_t latestOpset = 27;
/// The same for any domain that ONNX defines. 0 if modelc has none of its operators.
int64_t latestOpsetOf(std::string_view domain);

/// "com.acme" for "com.acme.Twist", and "" for "Conv".
std::string_view domainOf(std::string_view name);

/// The version of each domain of operators that a graph imports. The default domain is "".
struct Opsets {
  std::map<std::string, int64_t, std::less<>> versions;

  /// 0 if the domain is not imported.
  int64_t of(std::string_view domain) const;
};

/// A size, or the name of a dynamic dimension, which may be empty.
using DeclaredExtent = std::variant<int64_t, std::string>;

struct SourceGraph;

struct SourceNode {
  /// Made up, as in "Conv_12", if the file gives none.
  std::string name;
  /// Prefixed with its domain, unless that is the default one.
  std::string opType;
  /// An omitted input or output has an empty name.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  /// In a function: maps each attribute that is forwarded from the call to the caller's name for
  /// it.
  std::map<std::string, std::string> forwardedAttributes;
  /// The attributes that are graphs. Their initializers have become Constant nodes.
  std::map<std::string, std::shared_ptr<const SourceGraph>, std::less<>> subgraphs;
  /// The inputs, then the names that the subgraphs read from around the node.
  std::vector<std::string> reads;
  /// Empty for the default one.
  std::string domain;
};

/// Nodes between named inputs and outputs: the main graph, a subgraph or the body of a function.
struct SourceGraph {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<SourceNode> nodes;
  /// Empty for a subgraph, which uses those of the graph around it.
  Opsets opsets;
  /// Of a function: the values of the attributes that a caller leaves out.
  Attributes defaults;
  /// Of a subgraph: by name, the shapes of those inputs that declare one.
  std::map<std::string, std::vector<DeclaredExtent>> inputShapes;
  /// By name, the shapes of those outputs that declare one.
  std::map<std::string, std::vector<DeclaredExtent>> outputShapes;
};

struct DeclaredInput {
  std::string name;
  DType dtype;
  /// Missing if not even the rank is declared.
  std::optional<std::vector<DeclaredExtent>> shape;
  /// Its type is then uint8, and its shape lacks the axis of the bytes.
  bool isString = false;
};

struct SourceModel {
  ModelInfo info;
  std::vector<DeclaredInput> inputs;
  std::map<std::string, Tensor> initializers;
  SourceGraph graph;
  /// The outputs that are declared as maps, or as sequences of them.
  std::set<std::string> outputsOfMaps;
  /// By the `opType` of the nodes that call them.
  std::map<std::string, SourceGraph> functions;
  /// What could not be represented, and is missing from the members above.
  Unsupported unsupported;
};

/// "node '/head/Add' (Add)".
std::string describe(const SourceNode &node);

/// The names that a subgraph reads and does not define.
std::vector<std::string> outerNames(const SourceGraph &subgraph);

/// The nodes, each after those it reads from, and otherwise in the file's order.
/// A cycle is a model error.
std::vector<const SourceNode *> inExecutionOrder(const std::vector<SourceNode> &nodes);

} // namespace modelc
