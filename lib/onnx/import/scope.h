// Maps the names in an ONNX graph to the operands that have been imported for them.
#pragma once

#include "onnx/file/source_model.h"
#include "onnx/import/operand.h"

#include <set>

namespace modelc {

/// The named values of the main graph, of a subgraph, or of one call of a function.
class Scope {
public:
  Scope() = default;
  /// The scope in which `function` runs when `node`, one of this scope's, calls it.
  Scope enter(const SourceGraph &function, const SourceNode &node) const;
  /// The scope of one of the node's subgraphs, which also sees this one.
  Scope nest(const SourceGraph &subgraph, const SourceNode &node, const Operands &arguments) const;

  bool isOfMainGraph() const { return depth == 0; }

  /// A node of the function as this call sees it: named after the caller, with its attributes.
  SourceNode specialize(SourceNode node) const;

  void define(const std::string &name, const Operand &operand);
  /// Defines the node's outputs, and names the values after them.
  void defineResults(const SourceNode &node, const Operands &results);
  /// An omitted or blocked value is undefined.
  Operands find(const std::vector<std::string> &names) const;

  /// Marks values that cannot be imported, because they depend on an operand that must be known
  /// when compiling and is not.
  void block(const std::vector<std::string> &names);
  bool blocksAny(const std::vector<std::string> &names) const;

private:
  /// The innermost scope that defines or blocks the name, or else the outermost.
  const Scope &ownerOf(const std::string &name) const;

  const Scope *outer = nullptr;
  std::unordered_map<std::string, Operand> values;
  std::set<std::string> blocked;
  Attributes callersAttributes;
  std::string prefix;
  std::vector<std::string> openCalls;
  size_t depth = 0;
};

} // namespace modelc
