// Finishes the import of one ONNX node: wraps its primitives in a Composite, or folds them to
// constants.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// What one ONNX node became.
struct ImportedNode {
  /// By position: a constant, an output of `composite`, a sequence, or undefined if it is not
  /// wanted.
  Operands results;
  /// Nothing if all the results are constants.
  std::optional<Node> composite;
};

/// Wraps what an importer built and returned in a Composite, and folds that if it can.
ImportedNode makeComposite(OpContext &op, const Origin &origin, const Attributes &attributes,
                           Operands results);

} // namespace modelc
