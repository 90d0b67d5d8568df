// The functions of ModelcApi: they check their arguments and hand over to Model and Context.
#include "runtime/core/context_handle.h"
#include "runtime/core/ports.h"
#include "runtime/cpu/cpu_level.h"

namespace modelc::runtime {
namespace {

Model *unwrap(ModelcModel *model) { return reinterpret_cast<Model *>(model); }
ContextHandle *unwrap(ModelcContext *context) { return reinterpret_cast<ContextHandle *>(context); }

Status require(const void *pointer, const char *name, ModelcError *error) {
  return pointer ? MODELC_OK : fail(error, MODELC_INVALID_ARGUMENT, "'{}' is null", name);
}

Status checkSizeField(size_t size, ModelcError *error) {
  // No struct will outgrow this, so a larger size was never set.
  constexpr size_t largestStruct = 4096;
  if (size < sizeof size || size > largestStruct)
    return fail(error, MODELC_INVALID_ARGUMENT,
                "a struct's 'size' is {}; set it to the struct's sizeof", size);
  return MODELC_OK;
}

/// Fields that an older caller lacks keep their defaults. A newer caller's extra fields must be
/// zero, since ignoring an option could give wrong results.
template <class Options>
Status readOptions(const Options *given, Options &options, ModelcError *error) {
  if (!given)
    return MODELC_OK;
  MODELC_TRY(checkSizeField(given->size, error));
  for (size_t offset = sizeof options; offset < given->size; ++offset)
    if (reinterpret_cast<const char *>(given)[offset] != 0)
      return fail(error, MODELC_INVALID_ARGUMENT,
                  "an option is set that this library is too old to know; compile it again");
  __builtin_memcpy(&options, given, min(given->size, sizeof options));
  return MODELC_OK;
}

/// Fills as much of the caller's struct as both sides know.
template <class Result> Status writeResult(Result value, Result *result, ModelcError *error) {
  MODELC_TRY(require(result, "result", error));
  MODELC_TRY(checkSizeField(result->size, error));
  value.size = result->size;
  __builtin_memcpy(result, &value, min(result->size, sizeof value));
  return MODELC_OK;
}

size_t countPorts(ModelcSide side) {
  if (side == MODELC_INPUT)
    return modelcProgram.inputCount;
  if (side == MODELC_STATE)
    return modelcProgram.stateCount;
  return side == MODELC_OUTPUT ? modelcProgram.outputCount : 0;
}

Status findPort(ModelcSide side, size_t index, const Port *&port, ModelcError *error) {
  port = side == MODELC_INPUT ? modelcProgram.inputs : modelcProgram.outputs;
  if (index >= countPorts(side))
    return fail(error, MODELC_INVALID_ARGUMENT, "the model has no {} {}",
                side == MODELC_INPUT   ? "input"
                : side == MODELC_STATE ? "state"
                                       : "output",
                index);
  port = side == MODELC_STATE ? modelcProgram.states[index].port : port + index;
  return MODELC_OK;
}

Status describePort(ModelcSide side, size_t index, ModelcPort *result, ModelcError *error) {
  const Port *port = nullptr;
  MODELC_TRY(findPort(side, index, port, error));
  return writeResult({.name = port->name,
                      .dtype = typeOf(*port),
                      .device_type = deviceTypeOf(port->device),
                      .rank = port->rank,
                      .owned_by_context = port->isOwned,
                      .is_string = port->isString},
                     result, error);
}

Status describeAxis(ModelcSide side, size_t portIndex, size_t index, ModelcAxis *result,
                    ModelcError *error) {
  const Port *port = nullptr;
  MODELC_TRY(findPort(side, portIndex, port, error));
  if (index >= static_cast<size_t>(port->rank))
    return fail(error, MODELC_INVALID_ARGUMENT, "'{}' has no axis {}", port->name, index);
  const Axis &axis = port->axes[index];
  ModelcAxis description = {.extent = axis.extent, .text = axis.text, .min = 0, .max = INT64_MAX};
  if (axis.extent >= 0) {
    description.min = description.max = axis.extent;
  } else if (axis.symbol >= 0) {
    description.min = modelcProgram.symbols[axis.symbol].min;
    description.max = modelcProgram.symbols[axis.symbol].max;
  }
  return writeResult(description, result, error);
}

/// Opens a new object and hands it to the caller, or deletes it.
template <class Object, class Options, class Handle>
Status publish(Object *object, const Options &options, Handle **handle, ModelcError *error) {
  const Status status = object ? object->open(options, error) : outOfHostMemory(error);
  if (status == MODELC_OK)
    *handle = reinterpret_cast<Handle *>(object);
  else
    delete object;
  return status;
}

Status createModel(const ModelcModelOptions *given, ModelcModel **model, ModelcError *error) {
  MODELC_TRY(require(static_cast<void *>(model), "model", error));
  *model = nullptr;
  ModelcModelOptions options = {};
  MODELC_TRY(readOptions(given, options, error));
  return publish(new Model, options, model, error);
}

void releaseModel(ModelcModel *model) {
  if (model)
    unwrap(model)->release();
}

Status createContext(ModelcModel *model, const ModelcContextOptions *given, ModelcContext **context,
                     ModelcError *error) {
  MODELC_TRY(require(static_cast<void *>(context), "context", error));
  *context = nullptr;
  MODELC_TRY(require(model, "model", error));
  ModelcContextOptions options = {};
  MODELC_TRY(readOptions(given, options, error));
  return publish(new ContextHandle(*unwrap(model)), options, context, error);
}

void releaseContext(ModelcContext *context) { delete unwrap(context); }

template <class Work> Status withContext(ModelcContext *handle, ModelcError *error, Work work) {
  MODELC_TRY(require(handle, "context", error));
  return unwrap(handle)->use(error, work);
}

Status outputShape(ModelcContext *handle, const DLTensor *inputs, size_t inputCount, size_t index,
                   int64_t *shape, ModelcError *error) {
  const Port *port = nullptr;
  MODELC_TRY(findPort(MODELC_OUTPUT, index, port, error));
  return withContext(handle, error, [&](Context &context) -> Status {
    MODELC_TRY(context.shapes().bind(inputs, inputCount, error));
    if (port->rank == 0)
      return MODELC_OK;
    MODELC_TRY(require(shape, "shape", error));
    __builtin_memcpy(shape, context.shapes().outputShape(static_cast<int64_t>(index)),
                     port->rank * sizeof *shape);
    return MODELC_OK;
  });
}

Status workspaceSize(ModelcContext *handle, const DLTensor *inputs, size_t inputCount,
                     int32_t deviceType, size_t *bytes, ModelcError *error) {
  MODELC_TRY(require(bytes, "bytes", error));
  if (deviceType != kDLCPU && deviceType != kDLCUDA)
    return fail(error, MODELC_INVALID_ARGUMENT, "a workspace is on kDLCPU or kDLCUDA, not on {}",
                deviceType);
  return withContext(handle, error, [&](Context &context) -> Status {
    MODELC_TRY(context.shapes().bind(inputs, inputCount, error));
    *bytes = context.callerWorkspaceBytes(deviceType == kDLCUDA ? Cuda : Host);
    return MODELC_OK;
  });
}

Status runModel(ModelcContext *handle, const DLTensor *inputs, size_t inputCount,
                const DLTensor *outputs, size_t outputCount, const ModelcRunOptions *given,
                ModelcError *error) {
  ModelcRunOptions options = {};
  MODELC_TRY(readOptions(given, options, error));
  return withContext(handle, error, [&](Context &context) {
    MODELC_TRY(context.shapes().bind(inputs, inputCount, error));
    MODELC_TRY(context.shapes().checkOutputs(outputs, outputCount, error));
    return context.run(inputs, outputs, options, error);
  });
}

Status waitForRuns(ModelcContext *handle, ModelcError *error) {
  return withContext(handle, error, [&](Context &context) { return context.wait(error); });
}

Status ownedOutput(ModelcContext *handle, size_t index, DLTensor *tensor, ModelcError *error) {
  const Port *port = nullptr;
  MODELC_TRY(findPort(MODELC_OUTPUT, index, port, error));
  MODELC_TRY(require(tensor, "tensor", error));
  if (!port->isOwned)
    return fail(error, MODELC_INVALID_ARGUMENT, "output '{}' is the caller's, not the context's",
                port->name);
  return withContext(handle, error, [&](const Context &context) {
    return context.describeOwned(static_cast<int64_t>(index), *tensor, error);
  });
}

Status resetState(ModelcContext *handle, ModelcError *error) {
  return withContext(handle, error, [&](Context &context) {
    context.keptStates().reset();
    return MODELC_OK;
  });
}

Status truncateState(ModelcContext *handle, int64_t length, ModelcError *error) {
  return withContext(handle, error, [&](Context &context) {
    return context.keptStates().truncate(length, error);
  });
}

Status stateLength(ModelcContext *handle, int64_t *length, ModelcError *error) {
  MODELC_TRY(require(length, "length", error));
  return withContext(handle, error, [&](Context &context) {
    *length = context.keptStates().length();
    return MODELC_OK;
  });
}

/// Calls `work` with the context and the number of the state of this name.
template <class Work>
Status withState(ModelcContext *handle, const char *name, ModelcError *error, Work work) {
  MODELC_TRY(require(name, "name", error));
  for (int64_t state = 0; state < modelcProgram.stateCount; ++state)
    if (wordOf(name) == modelcProgram.states[state].port->name)
      return withContext(handle, error, [&](Context &context) { return work(context, state); });
  return fail(error, MODELC_INVALID_ARGUMENT, "the model has no state '{}'", name);
}

Status stateShape(ModelcContext *handle, const char *name, int64_t *shape, ModelcError *error) {
  return withState(handle, name, error, [&](Context &context, int64_t state) -> Status {
    const DLTensor tensor = context.keptStates().describe(state);
    if (tensor.ndim == 0)
      return MODELC_OK;
    MODELC_TRY(require(shape, "shape", error));
    __builtin_memcpy(shape, tensor.shape, tensor.ndim * sizeof *shape);
    return MODELC_OK;
  });
}

template <auto copy>
Status copyState(ModelcContext *handle, const char *name, const DLTensor *tensor,
                 ModelcError *error) {
  MODELC_TRY(require(tensor, "tensor", error));
  return withState(handle, name, error, [&](Context &context, int64_t state) {
    return (context.*copy)(state, *tensor, error);
  });
}

const char *bestCpuLevel() {
  int64_t level = 0;
  return chooseCpuLevel(nullptr, level, nullptr) == MODELC_OK ? modelcProgram.cpuLevels[level].name
                                                              : nullptr;
}

constexpr ModelcApi apiTable = {
    .size = sizeof(ModelcApi),
    .version = MODELC_ABI_VERSION,
    .name = [] { return modelcProgram.name; },
    .graph_json = [] { return modelcProgram.graphJson; },
    .port_count = countPorts,
    .describe_port = describePort,
    .describe_axis = describeAxis,
    .create_model = createModel,
    .release_model = releaseModel,
    .create_context = createContext,
    .release_context = releaseContext,
    .output_shape = outputShape,
    .workspace_size = workspaceSize,
    .run = runModel,
    .wait = waitForRuns,
    .owned_output = ownedOutput,
    .run_options_size = [] { return sizeof(ModelcRunOptions); },
    .reset_state = resetState,
    .truncate_state = truncateState,
    .state_length = stateLength,
    .state_shape = stateShape,
    .get_state = copyState<&Context::getState>,
    .set_state = copyState<&Context::setState>,
    .best_cpu_level = bestCpuLevel,
};

} // namespace
} // namespace modelc::runtime

// Another model's library may preempt this symbol, so nothing in the runtime refers to it.
[[gnu::visibility("default")]] const ModelcApi *modelc_get_api(uint32_t version) {
  return version >= 1 && version <= MODELC_ABI_VERSION ? &modelc::runtime::apiTable : nullptr;
}
