// Checks a node against its operator's schema: the inputs, outputs, attributes and types it may
// have.
#pragma once

#include "onnx/file/source_model.h"
#include "onnx/import/operand.h"
#include "onnx/import/signature.h"

namespace modelc {

/// The definition of an operator, at one version of its domain.
class Schema {
public:
  /// ONNX's own, for an operator of a domain that modelc implements.
  static std::optional<Schema> find(const std::string &opType, int64_t opset);
  /// Every operator that ONNX defines in those domains, with the opset that introduced it.
  static std::map<std::string, int> firstOpsets();

  /// `schema` must outlive this.
  Schema(const onnx::OpSchema *schema, int64_t opset) : schema(schema), opset(opset) {}

  /// Checks the node's attributes, the number of its inputs and outputs, and the inputs' types,
  /// so that no importer has to.
  void check(const SourceNode &node, const Operands &inputs) const;

  /// Whether ONNX defines the operator in terms of others.
  bool isFunction() const;
  /// That definition, as it applies to this node.
  SourceGraph functionBody(const SourceNode &node, const Values &inputs) const;

private:
  void checkInputs(const SourceNode &node, const Operands &inputs) const;
  void checkAttributes(const SourceNode &node) const;

  const onnx::OpSchema *schema;
  int64_t opset;
};

} // namespace modelc
