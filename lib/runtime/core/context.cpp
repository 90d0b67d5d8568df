#include "runtime/core/context.h"

#include "runtime/core/ports.h"

namespace modelc::runtime {
namespace {

/// More than any machine has CPUs; a larger count is a mistake.
constexpr int64_t mostThreads = 8192;

Status checkIndices(int32_t statusValue, ModelcError *error) {
  return statusValue == 0 ? MODELC_OK
                          : fail(error, MODELC_INDEX_OUT_OF_RANGE, "{}",
                                 modelcProgram.indexErrors[statusValue - 1]);
}

} // namespace

Context::~Context() {
  if (queue)
    model.gpu()->whileCurrent(nullptr, [&] {
      queue->synchronize(nullptr);
      routines.destroy();
      return MODELC_OK;
    });
  routines.destroy();
  growingBuffers.release();
  stateStore.release();
  delete queue;
}

Status Context::open(const ModelcContextOptions &options, ModelcError *error) {
  if (options.threads < 0 || options.threads > mostThreads)
    return fail(error, MODELC_INVALID_ARGUMENT, "the thread count must be in 0..{}, not {}",
                mostThreads, options.threads);
  MODELC_TRY(pool.initialize(options.threads, error));
  MODELC_TRY(boundShapes.initialize(error));
  MODELC_TRY(buffers.allocate(portCount(), error));
  MODELC_TRY(addresses.allocate(portCount(), error));
  symbols = boundShapes.symbols();
  inputs = addresses.data();
  outputs = addresses.data() + modelcProgram.inputCount;
  weights[Host] = model.hostWeights();
  status[Host] = &hostStatus;

  MODELC_TRY(ownedExtents.allocate(outputAxesBefore(modelcProgram.outputCount), error));

  const CudaDevice *gpu = model.gpu();
  if (gpu)
    queue = new CudaQueue(*gpu);
  MODELC_TRY(stateStore.initialize(queue, error));
  states = stateStore.addresses();
  MODELC_TRY(growingBuffers.initialize(modelcProgram.growingBufferCount,
                                       modelcProgram.growingBufferBounds, queue, error));
  growing = growingBuffers.addresses();
  if (!gpu)
    return routines.create(error);
  if (!queue)
    return outOfHostMemory(error);
  MODELC_TRY(gpu->whileCurrent(error, [&] { return queue->open(error); }));
  weights[Cuda] = gpu->weights();
  status[Cuda] = queue->statusWord();
  counters = queue->counters();
  return gpu->whileCurrent(error, [&] { return routines.create(error); });
}

/// The host's workspace is the arena followed by each thread's scratch.
int64_t Context::workspaceBytes(Device device, const Needs &needs) const {
  const int64_t scratchBytes = pool.size() * roundUp(needs.scratchBytesPerThread, hostAlignment);
  return roundUp(needs.arenaBytes[device], hostAlignment) + (device == Host ? scratchBytes : 0);
}

int64_t Context::callerWorkspaceBytes(Device device) const {
  const int64_t bytes = workspaceBytes(device, boundShapes.needs());
  return bytes == 0 ? 0 : bytes + hostAlignment - 1;
}

Status Context::run(const DLTensor *inputTensors, const DLTensor *outputTensors,
                    const ModelcRunOptions &options, ModelcError *error) {
  runOptions = &options;
  runError = error;
  lastRunSucceeded = false;
  MODELC_TRY(cancellation.begin(options, error));
  cancellable = cancellation.isPossible() ? 1 : 0;
  MODELC_TRY(cancellation.check(error));
  MODELC_TRY(locateBuffers(inputTensors, outputTensors));
  MODELC_TRY(placeWorkspace(Host, options.host_workspace));
  scratch = static_cast<char *>(arena[Host]) +
            roundUp(boundShapes.needs().arenaBytes[Host], hostAlignment);
  MODELC_TRY(onDevice(error, [&] { return runWithStates(); }));
  lastRunSucceeded = true;
  return MODELC_OK;
}

Status Context::runWithStates() {
  if (queue)
    MODELC_TRY(queue->beginRun(runOptions->cuda_stream, runError));
  Status result =
      stateStore.beginRun(boundShapes.nextStateExtents(), boundShapes.symbols(), runError);
  if (result == MODELC_OK)
    result = queue ? runWithGpu() : runPlan();
  if (result == MODELC_OK)
    stateStore.commit();
  else if (stateStore.rollBack() != MODELC_OK)
    stateStore.reset(); // Better than a state that is half of one run's and half of another's.
  return result;
}

Status Context::getState(int64_t state, const DLTensor &tensor, ModelcError *error) {
  const int64_t port = portOfState(state);
  Buffer buffer = {};
  MODELC_TRY(checkExactShape(port, tensor, stateStore.describe(state).shape, buffer.bytes, error));
  MODELC_TRY(locateBuffer(port, tensor, buffer.bytes, gpuOrdinal(), buffer, error));
  return onDevice(error, [&] {
    if (queue)
      MODELC_TRY(queue->beginRun(nullptr, error));
    return stateStore.read(state, buffer, error);
  });
}

Status Context::setState(int64_t state, const DLTensor &tensor, ModelcError *error) {
  const int64_t port = portOfState(state);
  Buffer buffer = {};
  MODELC_TRY(checkDeclaredShape(port, tensor, buffer.bytes, error));
  MODELC_TRY(locateBuffer(port, tensor, buffer.bytes, gpuOrdinal(), buffer, error));
  return onDevice(error, [&] {
    if (queue)
      MODELC_TRY(queue->beginRun(nullptr, error));
    return stateStore.write(state, buffer, tensor.shape, error);
  });
}

void Context::publish(int64_t output, void *data, const int64_t *extents) {
  addresses[modelcProgram.inputCount + output] = data;
  __builtin_memcpy(&ownedExtents[outputAxesBefore(output)], extents,
                   modelcProgram.outputs[output].rank * sizeof *extents);
}

Status Context::describeOwned(int64_t output, DLTensor &tensor, ModelcError *error) const {
  const Port &port = modelcProgram.outputs[output];
  if (!lastRunSucceeded)
    return fail(error, MODELC_INVALID_ARGUMENT, "output '{}' exists only after a successful run",
                port.name);
  tensor = {.data = addresses[modelcProgram.inputCount + output],
            .device = {kDLCPU, 0},
            .ndim = static_cast<int32_t>(port.rank),
            .dtype = typeOf(port),
            .shape = &ownedExtents[outputAxesBefore(output)]};
  return MODELC_OK;
}

Status Context::wait(ModelcError *error) {
  return queue ? model.gpu()->whileCurrent(error, [&] { return finishGpuWork(error); }) : MODELC_OK;
}

Status Context::locateBuffers(const DLTensor *inputTensors, const DLTensor *outputTensors) {
  for (int64_t port = 0; port < portCount(); ++port) {
    if (portAt(port).isOwned)
      continue;
    const DLTensor &tensor =
        isInput(port) ? inputTensors[port] : outputTensors[port - modelcProgram.inputCount];
    MODELC_TRY(
        locateBuffer(port, tensor, boundShapes.bytes(port), gpuOrdinal(), buffers[port], runError));
    addresses[port] = buffers[port].data;
  }
  return checkOutputsAreSeparate(buffers.data(), runError);
}

Status Context::placeWorkspace(Device device, const ModelcWorkspace &offered) {
  if (offered.data) {
    const auto bytes = static_cast<int64_t>(min<uint64_t>(offered.bytes, INT64_MAX));
    MODELC_TRY(checkWorkspace({static_cast<char *>(offered.data), bytes, device},
                              callerWorkspaceBytes(device), buffers.data(), runError));
    arena[device] = alignUp(offered.data, hostAlignment);
    return MODELC_OK;
  }
  const int64_t bytes = max(workspaceBytes(device, boundShapes.needs()),
                            workspaceBytes(device, boundShapes.needsAtBound()));
  if (isMicrocontroller && bytes > 0)
    return fail(runError, MODELC_INVALID_ARGUMENT,
                "a run needs a host_workspace among its options, as there is no heap");
  if (!queue || device == Host) {
    MODELC_TRY(hostWorkspace.reserve(bytes, runError));
    arena[Host] = hostWorkspace.data();
  } else {
    MODELC_TRY(queue->reserveArena(bytes, runError));
    arena[Cuda] = queue->arenaData();
  }
  return MODELC_OK;
}

Status Context::runPlan() {
  hostStatus = 0;
  observed = runOptions->observer ? 1 : 0;
  seed = runOptions->seed;
  MODELC_TRY(static_cast<Status>(model.cpuLevel().run(this)));
  return checkIndices(hostStatus, runError);
}

Status Context::runWithGpu() {
  const bool hasStates = modelcProgram.stateCount > 0;
  if (const Status failure = runStaged(); failure != MODELC_OK) {
    if (hasStates) // The rows that the plan has reported as saved must be so.
      queue->flush(nullptr);
    // Leave nothing behind that could touch the caller's buffers or be blamed on the next run.
    queue->discard();
    finishGpuWork(nullptr);
    return failure;
  }
  // Only work that stays on the GPU may outlive the call, and only if no state awaits its outcome.
  bool mustWait = !runOptions->cuda_stream || hasStates;
  for (int64_t port = 0; port < portCount(); ++port)
    mustWait = mustWait || isStaged(port);
  return mustWait ? finishGpuWork(runError) : queue->leaveRunning(runError);
}

Status Context::runStaged() {
  MODELC_TRY(placeWorkspace(Cuda, runOptions->cuda_workspace));
  MODELC_TRY(placeStaging());
  for (int64_t port = 0; isInput(port); ++port) {
    if (!isStaged(port))
      continue;
    const Buffer &from = buffers[port];
    MODELC_TRY(queue->copy(addresses[port], portAt(port).device, from.data, from.device, from.bytes,
                           runError, from.isPinned));
    if (from.device == Cuda)
      MODELC_TRY(queue->synchronize(runError));
  }
  MODELC_TRY(runPlan());
  for (int64_t port = modelcProgram.inputCount; port < portCount(); ++port)
    if (const Buffer &to = buffers[port]; isStaged(port))
      MODELC_TRY(queue->copy(to.data, to.device, addresses[port], portAt(port).device, to.bytes,
                             runError, to.isPinned));
  return queue->flush(runError);
}

bool Context::isStaged(int64_t port) const {
  return buffers[port].device != portAt(port).device && buffers[port].bytes > 0;
}

/// Gives each staged port memory on the device where the plan wants it.
Status Context::placeStaging() {
  const auto paddedBytes = [&](int64_t port) {
    return roundUp(buffers[port].bytes, bufferAlignment);
  };
  int64_t bytes[2] = {};
  for (int64_t port = 0; port < portCount(); ++port)
    if (isStaged(port))
      bytes[portAt(port).device] += paddedBytes(port);
  MODELC_TRY(hostStaging.reserve(bytes[Host], runError));
  MODELC_TRY(queue->reserveStaging(bytes[Cuda], runError));

  char *next[2] = {hostStaging.data(), queue->stagingData()};
  for (int64_t port = 0; port < portCount(); ++port) {
    if (isStaged(port)) {
      addresses[port] = next[portAt(port).device];
      next[portAt(port).device] += paddedBytes(port);
    }
  }
  return MODELC_OK;
}

Status Context::finishGpuWork(ModelcError *error) {
  int32_t statusValue = 0;
  MODELC_TRY(queue->finish(statusValue, error));
  return checkIndices(statusValue, error);
}

Status Context::launch(int64_t kernel, const int64_t *arguments, int64_t argumentCount,
                       int64_t blocks, int64_t threads) {
  return queue->launch({kernel, blocks, threads, argumentCount}, arguments, runError);
}

Status Context::callRoutine(int64_t call, int64_t device, const ModelcTensor *tensors) {
  MODELC_TRY(cancellation.check(runError));
  const RoutineCall &entry = modelcProgram.routineCalls[call];
  void *stream = nullptr;
  if (device == Cuda)
    MODELC_TRY(queue->lendStream(stream, runError));
  return routines.run(call,
                      {.inputs = tensors,
                       .input_count = static_cast<size_t>(entry.inputCount),
                       .outputs = tensors + entry.inputCount,
                       .output_count = static_cast<size_t>(entry.outputCount),
                       .threads = pool.size(),
                       .cuda_stream = stream},
                      runError);
}

Status Context::beforeTrip() {
  if (queue)
    MODELC_TRY(queue->limitBacklog(runError));
  return cancellation.check(runError);
}

Status Context::afterCall(int64_t call, int64_t device, void *const *results, int64_t resultCount) {
  if (!runOptions->observer)
    return MODELC_OK;
  if (queue)
    MODELC_TRY(queue->synchronize(runError));
  const auto ordinal = static_cast<int32_t>(device == Cuda ? model.gpu()->ordinal() : 0);
  const ModelcCall finished = {.size = sizeof finished,
                               .index = call,
                               .device = {deviceTypeOf(device), ordinal},
                               .outputs = results,
                               .output_count = static_cast<size_t>(resultCount)};
  if (runOptions->observer(runOptions->observer_data, &finished) != 0)
    return fail(runError, MODELC_STOPPED, "the observer stopped the run after call {}", call);
  return MODELC_OK;
}

int64_t modelcRunTasks(Frame *frame, HostKernel kernel, const int64_t *arguments, int64_t tasks) {
  return static_cast<Context *>(frame)->runTasks(kernel, arguments, tasks);
}

int64_t modelcLaunch(Frame *frame, int64_t kernel, const int64_t *arguments, int64_t argumentCount,
                     int64_t blocks, int64_t threads) {
  return static_cast<Context *>(frame)->launch(kernel, arguments, argumentCount, blocks, threads);
}

int64_t modelcMove(Frame *frame, int64_t kernel, void *to, const void *from, int64_t bytes) {
  return static_cast<Context *>(frame)->move(kernel, {addressOf(to), addressOf(from), bytes});
}

int64_t modelcCallRoutine(Frame *frame, int64_t call, int64_t device, const ModelcTensor *tensors) {
  return static_cast<Context *>(frame)->callRoutine(call, device, tensors);
}

int64_t modelcCopy(Frame *frame, void *to, int64_t toDevice, const void *from, int64_t fromDevice,
                   int64_t bytes) {
  return static_cast<Context *>(frame)->copy(to, toDevice, from, fromDevice, bytes);
}

int64_t modelcGrow(Frame *frame, int64_t buffer, int64_t device, int64_t bytes, int64_t keptBytes) {
  return static_cast<Context *>(frame)->grow(buffer, device, bytes, keptBytes);
}

int64_t modelcPublish(Frame *frame, int64_t output, void *data, const int64_t *extents) {
  static_cast<Context *>(frame)->publish(output, data, extents);
  return MODELC_OK;
}

int64_t modelcKeepState(Frame *frame, int64_t state, const void *data, const int64_t *extents) {
  return static_cast<Context *>(frame)->keepState(state, data, extents);
}

int64_t modelcNoteSavedRows(Frame *frame, int64_t state, const int64_t *offsets, const void *rows,
                            int64_t count, int64_t length) {
  static_cast<Context *>(frame)->keptStates().noteSavedRows(state, offsets, rows, count, length);
  return MODELC_OK;
}

int64_t modelcRefuse(Frame *frame, const char *message) {
  return static_cast<Context *>(frame)->refuse(message);
}

int64_t modelcBeforeTrip(Frame *frame) { return static_cast<Context *>(frame)->beforeTrip(); }

int64_t modelcAfterCall(Frame *frame, int64_t call, int64_t device, void *const *outputs,
                        int64_t outputCount) {
  return static_cast<Context *>(frame)->afterCall(call, device, outputs, outputCount);
}

} // namespace modelc::runtime
