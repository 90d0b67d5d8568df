// Tells a pass who else writes or reads a tensor.
#pragma once

#include "fusion/fused_program.h"

namespace modelc {

class Uses {
public:
  explicit Uses(const FusedProgram &program);

  /// The stores to a tensor, and the nodes that read it. An output of the program has two more.
  int count(const Value &tensor) const { return counts.at(tensor); }
  /// Whether one store writes the tensor, one node reads it, and nothing outside needs it.
  bool isPrivate(const Value &tensor) const { return counts.at(tensor) == 2; }

private:
  void add(const FusedNodes &nodes);

  std::unordered_map<Value, int> counts;
};

/// The tensors that the caller or the plan itself sees, so that no pass may store them otherwise.
std::unordered_set<Value> tensorsOfFixedType(FusedProgram &program);

} // namespace modelc
