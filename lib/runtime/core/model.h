// What a ModelcModel points to: the weights and GPU kernels that all of a model's contexts share.
#pragma once

#include "runtime/core/program.h"
#include "runtime/core/weights.h"
#include "runtime/cuda/cuda_device.h"

namespace modelc::runtime {

/// Reference-counted. It only opens if this machine can run the program.
class Model : public HeapAllocated {
public:
  ~Model() {
    if (cudaDevice && !cudaDevice->isInherited())
      delete cudaDevice;
  }

  Status open(const ModelcModelOptions &options, ModelcError *error);

  void retain() { __atomic_fetch_add(&references, 1, __ATOMIC_RELAXED); }
  void release();

  /// Null if the program does not use the GPU.
  const CudaDevice *gpu() const { return cudaDevice; }
  const void *hostWeights() const { return weights.of(Host); }
  const CpuLevel &cpuLevel() const { return modelcProgram.cpuLevels[level]; }

private:
  int references = 1;
  int64_t level = 0;
  Weights weights;
  GpuPointer<CudaDevice> cudaDevice;
};

} // namespace modelc::runtime
