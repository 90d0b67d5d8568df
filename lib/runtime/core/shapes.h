// Checks the types and shapes of a run's tensors, and derives the dynamic dimensions, the output
// shapes and the memory that the run needs.
#pragma once

#include "runtime/core/host_memory.h"
#include "runtime/core/program.h"

namespace modelc::runtime {

class Shapes : Immovable {
public:
  Status initialize(ModelcError *error);

  /// Takes the dynamic dimensions from the inputs. What follows is valid after a success.
  Status bind(const DLTensor *inputs, size_t count, ModelcError *error);

  Status checkOutputs(const DLTensor *outputs, size_t count, ModelcError *error) const;
  const int64_t *symbols() const { return symbolValues.data(); }
  const int64_t *outputShape(int64_t output) const;
  int64_t bytes(int64_t port) const { return portBytes[port]; }
  const Needs &needs() const { return currentNeeds; }

private:
  Status bindInput(int64_t index, const DLTensor &tensor, ModelcError *error);
  Status prepare(const DLTensor *inputs, ModelcError *error);
  Status measure(int64_t port, const int64_t *shape, ModelcError *error);

  Array<int64_t> symbolValues;
  /// For each symbol, the input that gave its value.
  Array<int64_t> symbolSources;
  Array<int64_t> outputExtents;
  Array<int64_t> portBytes;
  Needs currentNeeds = {};
  /// Whether the three above hold for `symbolValues`.
  bool prepared = false;
};

} // namespace modelc::runtime
