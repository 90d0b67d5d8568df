// A Context holds all the mutable state of a run: bound shapes, workspaces, states, threads and the
// GPU queue. The generated plan calls back into it to run kernels and copy data.
#pragma once

#include "runtime/core/buffers.h"
#include "runtime/core/cancellation.h"
#include "runtime/core/growing_buffers.h"
#include "runtime/core/model.h"
#include "runtime/core/routines.h"
#include "runtime/core/shapes.h"
#include "runtime/cuda/cuda_queue.h"

#ifdef __linux__
#include "runtime/cpu/thread_pool.h"
#else
#include "runtime/bare/thread_pool.h"
#endif

namespace modelc::runtime {

class Context : public Frame, public HeapAllocated {
public:
  explicit Context(const Model &model) : Frame{}, model(model) {}
  ~Context();

  Status open(const ModelcContextOptions &options, ModelcError *error);

  void forgetParentsWorkers() { pool.forgetParentsWorkers(); }

  Shapes &shapes() { return boundShapes; }
  /// What a caller's workspace must hold for the bound shapes, with room to align it.
  int64_t callerWorkspaceBytes(Device device) const;

  /// Runs on the bound shapes, which the tensors have been checked against.
  Status run(const DLTensor *inputTensors, const DLTensor *outputTensors,
             const ModelcRunOptions &options, ModelcError *error);
  Status wait(ModelcError *error);
  Status describeOwned(int64_t output, DLTensor &tensor, ModelcError *error) const;

  States &keptStates() { return stateStore; }
  /// Copy between a state and a tensor of the caller's, which they check.
  Status getState(int64_t state, const DLTensor &tensor, ModelcError *error);
  Status setState(int64_t state, const DLTensor &tensor, ModelcError *error);

  // The plan's routines, as program.h describes them.
  Status runTasks(HostKernel kernel, const int64_t *arguments, int64_t tasks) {
    if (cancellable)
      MODELC_TRY(cancellation.check(runError));
    pool.run({kernel, arguments, scratch, scratchStride()}, tasks);
    return MODELC_OK;
  }
  Status launch(int64_t kernel, const int64_t *arguments, int64_t argumentCount, int64_t blocks,
                int64_t threads);
  Status move(int64_t kernel, const Move &move) { return queue->move(kernel, move, runError); }
  Status callRoutine(int64_t call, int64_t device, const ModelcTensor *tensors);
  Status copy(void *to, int64_t toDevice, const void *from, int64_t fromDevice, int64_t bytes) {
    return copyBytes(queue, to, toDevice, from, fromDevice, bytes, runError);
  }
  Status keepState(int64_t state, const void *data, const int64_t *extents) {
    return stateStore.keep(state, data, extents, runError);
  }
  Status grow(int64_t buffer, int64_t device, int64_t bytes, int64_t keptBytes) {
    return growingBuffers.grow(buffer, device, bytes, keptBytes, runError);
  }
  void publish(int64_t output, void *data, const int64_t *extents);
  Status refuse(const char *message) {
    return fail(runError, MODELC_INVALID_TENSOR, "{}", message);
  }
  Status beforeTrip();
  Status afterCall(int64_t call, int64_t device, void *const *results, int64_t resultCount);

private:
  int64_t scratchStride() const {
    return roundUp(boundShapes.needs().scratchBytesPerThread, hostAlignment);
  }
  /// Calls `work` with the CUDA context current, if there is one.
  template <class Work> Status onDevice(ModelcError *error, Work work) {
    return queue ? model.gpu()->whileCurrent(error, work) : work();
  }
  int64_t gpuOrdinal() const { return queue ? model.gpu()->ordinal() : noGpu; }
  int64_t workspaceBytes(Device device, const Needs &needs) const;
  Status locateBuffers(const DLTensor *inputTensors, const DLTensor *outputTensors);
  Status placeWorkspace(Device device, const ModelcWorkspace &offered);
  Status runWithStates();
  Status runPlan();
  Status runWithGpu();
  Status runStaged();
  bool isStaged(int64_t port) const;
  Status placeStaging();
  Status finishGpuWork(ModelcError *error);

  const Model &model;
  /// Null if the program does not use the GPU.
  GpuPointer<CudaQueue> queue;
  States stateStore;
  Shapes boundShapes{stateStore};
  HostBuffer hostWorkspace;
  HostBuffer hostStaging;
  GrowingBuffers growingBuffers;
  Routines routines;
  /// The extents of the owned outputs, at the same offsets as in the list of all outputs' extents.
  Array<int64_t> ownedExtents;
  bool lastRunSucceeded = false;

  // The current run.
  const ModelcRunOptions *runOptions = nullptr;
  ModelcError *runError = nullptr;
  Cancellation cancellation;
  /// By port: the caller's memory, and what the plan uses. They differ for a staged port.
  Array<Buffer> buffers;
  Array<void *> addresses;
  char *scratch = nullptr;
  int32_t hostStatus = 0;

  ThreadPool pool;
};

} // namespace modelc::runtime
