// Checks the types and shapes of a run's tensors, and derives the dynamic dimensions, the output
// shapes and the memory that the run needs.
#pragma once

#include "runtime/core/states.h"

namespace modelc::runtime {

/// Checks that a tensor has the type and the fixed extents of a port or state, and sets `bytes`.
Status checkDeclaredShape(int64_t port, const DLTensor &tensor, int64_t &bytes, ModelcError *error);

/// The same for a tensor that must have exactly this shape.
Status checkExactShape(int64_t port, const DLTensor &tensor, const int64_t *shape, int64_t &bytes,
                       ModelcError *error);

class Shapes : Immovable {
public:
  explicit Shapes(States &states) : states(states) {}
  Status initialize(ModelcError *error);

  /// Takes the dynamic dimensions from the inputs and the states. What follows is valid after a
  /// success.
  Status bind(const DLTensor *inputs, size_t count, ModelcError *error);

  Status checkOutputs(const DLTensor *outputs, size_t count, ModelcError *error) const;
  int64_t *symbols() const { return symbolValues.data(); }
  const int64_t *outputShape(int64_t output) const;
  int64_t bytes(int64_t port) const { return portBytes[port]; }
  /// The extents that the states have after the run, one after another.
  const int64_t *nextStateExtents() const { return outputShape(modelcProgram.outputCount); }
  const Needs &needs() const { return currentNeeds[0]; }
  /// What a token needs once the states are at their bounds. All zeros if they have none.
  const Needs &needsAtBound() const { return currentNeeds[1]; }

private:
  Status bindInput(int64_t index, const DLTensor &tensor, ModelcError *error);
  Status prepare(const DLTensor *inputs, ModelcError *error);

  States &states;
  Array<int64_t> symbolValues;
  /// For each symbol, the input that gave its value.
  Array<int64_t> symbolSources;
  Array<int64_t> outputExtents;
  Array<int64_t> portBytes;
  Needs currentNeeds[2] = {};
  /// Whether the three above hold for `symbolValues`.
  bool prepared = false;
};

} // namespace modelc::runtime
