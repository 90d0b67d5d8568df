// The tables that map each ONNX operator's name to the function that imports it.
#pragma once

#include "onnx/import/op_context.h"
#include "onnx/import/signature.h"

namespace modelc {

class Schema;

/// How one ONNX operator is imported, at every opset.
struct Operator {
  /// Prefixed with its domain, unless that is the default one.
  std::string_view name;
  /// Returns the outputs in order. It may leave out those that the node does not want.
  std::variant<Value (*)(OpContext &), Values (*)(OpContext &), Operands (*)(OpContext &)> import;
  /// The inputs that decide a rank or an axis, and so must be known when compiling.
  std::vector<size_t> knownInputs;
};

using Operators = std::vector<Operator>;

/// An operator that ONNX Runtime defines and ONNX does not, or not yet at the model's opset.
struct ContribOperator {
  Operator importer;
  Signature signature;
};

using ContribOperators = std::vector<ContribOperator>;

// In these three, `opset` is the version of the operator's own domain, or 0 if it is not imported.

/// Null if the operator has no importer.
const Operator *findOperator(const std::string &name, int64_t opset);
std::optional<Schema> findSchema(const std::string &name, int64_t opset);
/// Why a node of this operator cannot be imported, if it cannot.
std::optional<std::string> whyUnsupported(const std::string &name, int64_t opset);

// The families, one to a file in ops/.
Operators activationOperators();
Operators arithmeticOperators();
Operators castOperators();
Operators controlOperators();
Operators convolutionOperators();
Operators determinantOperators();
Operators einsumOperators();
Operators encoderOperators();
Operators featureOperators();
Operators flexAttentionOperators();
Operators gatherOperators();
Operators generatorOperators();
Operators linearOperators();
Operators logicOperators();
Operators matMulOperators();
Operators ngramOperators();
Operators normalizationOperators();
Operators poolingOperators();
Operators quantizationOperators();
Operators randomOperators();
Operators recurrentOperators();
Operators reductionOperators();
Operators reshapingOperators();
Operators resizeOperators();
Operators samplingOperators();
Operators scatterOperators();
Operators selectionOperators();
Operators sequenceOperators();
Operators signalOperators();
Operators slicingOperators();
Operators sortingOperators();
Operators stringOperators();
Operators suppressionOperators();
Operators svmOperators();
Operators treeOperators();

/// All the families in ops/microsoft/.
const ContribOperators &contribOperators();

} // namespace modelc
