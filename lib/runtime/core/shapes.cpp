#include "runtime/core/shapes.h"

#include "runtime/core/ports.h"

namespace modelc::runtime {
namespace {

constexpr int64_t unbound = -1;

Status checkCount(const char *side, const DLTensor *tensors, size_t count, int64_t expected,
                  ModelcError *error) {
  if (count != static_cast<size_t>(expected))
    return fail(error, MODELC_INVALID_ARGUMENT, "the model has {} {}{}, not {}", expected, side,
                expected == 1 ? "" : "s", count);
  if (!tensors && count > 0)
    return fail(error, MODELC_INVALID_ARGUMENT, "the array of {}s is null", side);
  return MODELC_OK;
}

[[gnu::cold]] Status wrongShape(int64_t port, const DLTensor &tensor, const Text &expected,
                                ModelcError *error) {
  return fail(error, MODELC_INVALID_TENSOR, "{} has shape {}, but the model expects {}",
              portText(port), shapeText(tensor.shape, tensor.ndim), expected);
}

Status checkTypeAndRank(int64_t index, const DLTensor &tensor, ModelcError *error) {
  const Port &port = portAt(index);
  const DLDataType type = tensor.dtype;
  if (type.code != port.typeCode || type.bits != port.typeBits || type.lanes != 1)
    return fail(error, MODELC_INVALID_TENSOR, "{} has type {}, but the model expects {}",
                portText(index), typeText(type), typeText(typeOf(port)));
  if (tensor.ndim > 0 && !tensor.shape)
    return fail(error, MODELC_INVALID_TENSOR, "{} has a null shape", portText(index));
  return tensor.ndim == port.rank ? MODELC_OK : wrongShape(index, tensor, shapeText(port), error);
}

Status measure(int64_t port, const int64_t *shape, int64_t &bytes, ModelcError *error) {
  const int64_t rank = portAt(port).rank;
  bytes = elementBytes(portAt(port));
  for (int64_t axis = 0; axis < rank; ++axis)
    if (shape[axis] == 0) // Then the other axes may be as large as they like.
      bytes = 0;
  bool possible = true;
  for (int64_t axis = 0; axis < rank; ++axis)
    possible = possible && shape[axis] >= 0 && !__builtin_mul_overflow(bytes, shape[axis], &bytes);
  if (!possible || bytes > largestBuffer)
    return fail(error, MODELC_INVALID_TENSOR,
                "{} cannot have the shape {}: no buffer could hold it", portText(port),
                shapeText(shape, rank));
  return MODELC_OK;
}

Status checkShape(int64_t port, const DLTensor &tensor, const int64_t *expected,
                  ModelcError *error) {
  MODELC_TRY(checkTypeAndRank(port, tensor, error));
  for (int64_t axis = 0; axis < tensor.ndim; ++axis)
    if (tensor.shape[axis] != expected[axis])
      return wrongShape(port, tensor, shapeText(expected, tensor.ndim), error);
  return MODELC_OK;
}

Status checkAxes(int64_t index, const DLTensor &tensor, ModelcError *error) {
  MODELC_TRY(checkTypeAndRank(index, tensor, error));
  const Port &port = portAt(index);
  for (int64_t i = 0; i < port.rank; ++i) {
    const Axis &axis = port.axes[i];
    const int64_t extent = tensor.shape[i];
    if (extent < 0 || (axis.extent >= 0 && extent != axis.extent))
      return wrongShape(index, tensor, shapeText(port), error);
    if (axis.extent >= 0)
      continue;
    if (const Symbol &symbol = modelcProgram.symbols[axis.symbol];
        extent < symbol.min || extent > symbol.max)
      return wrongShape(
          index, tensor,
          shapeText(port).append(" with {} in {}..{}", symbol.name, symbol.min, symbol.max), error);
  }
  return MODELC_OK;
}

} // namespace

Status checkDeclaredShape(int64_t port, const DLTensor &tensor, int64_t &bytes,
                          ModelcError *error) {
  MODELC_TRY(checkAxes(port, tensor, error));
  return measure(port, tensor.shape, bytes, error);
}

Status checkExactShape(int64_t port, const DLTensor &tensor, const int64_t *shape, int64_t &bytes,
                       ModelcError *error) {
  MODELC_TRY(checkShape(port, tensor, shape, error));
  return measure(port, shape, bytes, error);
}

Status Shapes::initialize(ModelcError *error) {
  MODELC_TRY(symbolValues.allocate(modelcProgram.symbolCount, error));
  MODELC_TRY(symbolSources.allocate(modelcProgram.symbolCount, error));
  MODELC_TRY(outputExtents.allocate(
      outputAxesBefore(modelcProgram.outputCount + modelcProgram.stateCount), error));
  return portBytes.allocate(portCount(), error);
}

Status Shapes::bind(const DLTensor *inputs, size_t count, ModelcError *error) {
  MODELC_TRY(checkCount("input", inputs, count, modelcProgram.inputCount, error));
  for (int64_t symbol = 0; symbol < modelcProgram.symbolCount; ++symbol)
    symbolSources[symbol] = unbound;
  for (int64_t input = 0; input < modelcProgram.inputCount; ++input)
    MODELC_TRY(bindInput(input, inputs[input], error));
  for (int64_t state = 0; state < modelcProgram.stateCount; ++state)
    MODELC_TRY(bindInput(portOfState(state), states.describe(state, symbols()), error));
  return prepared ? MODELC_OK : prepare(inputs, error);
}

Status Shapes::bindInput(int64_t index, const DLTensor &tensor, ModelcError *error) {
  MODELC_TRY(checkAxes(index, tensor, error));
  const Port &port = portAt(index);
  for (int64_t i = 0; i < port.rank; ++i) {
    const Axis &axis = port.axes[i];
    const int64_t extent = tensor.shape[i];
    if (axis.extent >= 0)
      continue;

    const Symbol &symbol = modelcProgram.symbols[axis.symbol];
    int64_t &value = symbolValues[axis.symbol];
    int64_t &source = symbolSources[axis.symbol];
    if (source != unbound && extent != value)
      return wrongShape(
          index, tensor,
          shapeText(port).append(", and {} makes {} {}", portText(source), symbol.name, value),
          error);
    if (source == unbound)
      source = index;
    prepared = prepared && extent == value;
    value = extent;
  }
  return MODELC_OK;
}

Status Shapes::prepare(const DLTensor *inputs, ModelcError *error) {
  for (int64_t input = 0; input < modelcProgram.inputCount; ++input)
    MODELC_TRY(measure(input, inputs[input].shape, portBytes[input], error));

  currentNeeds[0] = currentNeeds[1] = {};
  if (const int64_t problem =
          modelcProgram.prepare(symbols(), outputExtents.data(), currentNeeds)) {
    Text shapes;
    for (int64_t input = 0; input < modelcProgram.inputCount; ++input)
      shapes.append("{}{} is {}", input > 0 ? ", " : "", portText(input),
                    shapeText(inputs[input].shape, inputs[input].ndim));
    if (states.anyGrows())
      shapes.append(", the state's length is {}", states.length());
    return fail(error, MODELC_INVALID_TENSOR, "{} ({})", modelcProgram.shapeErrors[problem - 1],
                shapes);
  }

  for (int64_t port = modelcProgram.inputCount; port < portCount(); ++port)
    if (!portAt(port).isOwned)
      MODELC_TRY(
          measure(port, outputShape(port - modelcProgram.inputCount), portBytes[port], error));
  const int64_t sizes[] = {needs().arenaBytes[Host], needs().arenaBytes[Cuda],
                           needs().scratchBytesPerThread};
  for (const int64_t size : sizes)
    if (size < 0 || size > largestBuffer)
      return fail(error, MODELC_OUT_OF_MEMORY, "the workspace for these shapes is too large");
  prepared = true;
  return MODELC_OK;
}

const int64_t *Shapes::outputShape(int64_t output) const {
  return outputExtents.data() + outputAxesBefore(output);
}

Status Shapes::checkOutputs(const DLTensor *outputs, size_t count, ModelcError *error) const {
  MODELC_TRY(checkCount("output", outputs, count, modelcProgram.outputCount, error));
  for (int64_t output = 0; output < modelcProgram.outputCount; ++output) {
    const int64_t port = modelcProgram.inputCount + output;
    if (!portAt(port).isOwned)
      MODELC_TRY(checkShape(port, outputs[output], outputShape(output), error));
  }
  return MODELC_OK;
}

} // namespace modelc::runtime
