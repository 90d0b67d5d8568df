// Reports operands that must be known when compiling and are not. It traces them back to the
// graph's inputs, so that one error can name every --const that is needed.
#pragma once

#include "onnx/file/source_model.h"

namespace modelc {

class UnknownOperands {
public:
  /// Records what the node's outputs are computed from.
  void trace(const Node &node);
  void add(const Origin &origin, const Value &operand);
  /// Throws a model error, unless nothing was added.
  void report(const Values &graphInputs) const;

private:
  std::unordered_map<Value, Values> sources;
  std::vector<std::pair<Origin, Value>> operands;
};

} // namespace modelc
