// Lets an importer build its operator from other ONNX operators. The result has the same primitives
// as a model that spells those out, and so fuses the same way.
#pragma once

#include "onnx/import/op_context.h"

namespace modelc {

/// Builds a standard ONNX operator as part of `op`, and returns its first `outputCount` results. No
/// schema is checked: the caller answers for the types, and attributes that the operator lacks are
/// not read.
Values inlineOperatorOutputs(OpContext &op, const std::string &opType, const Values &inputs,
                             const Attributes &attributes, size_t outputCount,
                             int64_t opset = latestOpset);

/// The same for one result.
inline Value inlineOperator(OpContext &op, const std::string &opType, const Values &inputs,
                            const Attributes &attributes = {}) {
  return inlineOperatorOutputs(op, opType, inputs, attributes, 1)[0];
}

inline Value transposed(OpContext &op, const Value &x, const Ints &order) {
  return inlineOperator(op, "Transpose", {x}, {{"perm", order}});
}

} // namespace modelc
