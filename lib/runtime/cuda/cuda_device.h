// Loads a model's kernels and weights onto a GPU, and allocates memory there.
#pragma once

#include "runtime/core/host_memory.h"
#include "runtime/cuda/cuda_driver.h"
#include "runtime/linux/process.h"

namespace modelc::runtime {

/// Device memory that grows on demand. Its owner releases it, while the CUDA context is current.
class CudaBuffer : Immovable {
public:
  bool holds(int64_t bytes) const { return bytes <= capacity; }
  /// Growing loses the contents, so no queued work may be using them.
  Status reserve(const CudaDriver &driver, int64_t bytes, ModelcError *error);
  void release(const CudaDriver &driver);

  CudaAddress address() const { return start; }
  char *data() const { return __builtin_bit_cast(char *, static_cast<uintptr_t>(start)); }

private:
  CudaAddress start = 0;
  int64_t capacity = 0;
};

/// A model's part of a GPU: its kernels and weights, in the device's primary context.
class CudaDevice : public HeapAllocated {
public:
  ~CudaDevice();

  Status open(int64_t gpu, const void *weights, ModelcError *error);

  /// Whether this is the child of a fork, which must not call the parent's driver at all.
  bool isInherited() const { return !process.isCurrent(); }
  /// Fails if it is.
  Status checkProcess(ModelcError *error) const;

  /// Calls `work` with the primary context current, and then restores the caller's.
  template <class Work> Status whileCurrent(ModelcError *error, Work work) const {
    MODELC_TRY(api.check(api.cuCtxPushCurrent_v2(context), "enter the CUDA context", error));
    const Status status = work();
    CudaContext popped = nullptr;
    api.cuCtxPopCurrent_v2(&popped);
    return status;
  }

  const CudaDriver &driver() const { return api; }
  int64_t ordinal() const { return deviceOrdinal; }
  CudaFunction kernel(int64_t index) const { return kernels[index]; }
  /// A kernel's dynamic shared memory.
  static int64_t sharedBytes(int64_t kernel);
  /// Whether the kernels of a graph may start before the one that they follow has ended.
  bool launchesEarly() const { return allowsEarlyLaunch; }
  const void *weights() const { return weightsBuffer.data(); }

private:
  Status retainContext(ModelcError *error);
  Status loadKernels(ModelcError *error);
  Status uploadWeights(const void *weights, ModelcError *error);

  Process process;
  CudaDriver api;
  int64_t deviceOrdinal = 0;
  int handle = 0;
  bool allowsEarlyLaunch = false;
  CudaContext context = nullptr;
  CudaModule module = nullptr;
  Array<CudaFunction> kernels;
  CudaBuffer weightsBuffer;
};

} // namespace modelc::runtime
