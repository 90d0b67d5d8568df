#include "runtime/core/model.h"

#include "runtime/core/program.h"
#include "runtime/cpu/cpu_level.h"

namespace modelc::runtime {

Status Model::open(const ModelcModelOptions &options, ModelcError *error) {
  MODELC_TRY(chooseCpuLevel(options.cpu_level, level, error));
  MODELC_TRY(weights.open(options.weights_file, error));
  if (!hasOperatingSystem || !modelcProgram.fatbin)
    return MODELC_OK;
  cudaDevice = new CudaDevice;
  return cudaDevice ? cudaDevice->open(options.cuda_device, weights.of(Cuda), error)
                    : outOfHostMemory(error);
}

void Model::release() {
  if (__atomic_sub_fetch(&references, 1, __ATOMIC_ACQ_REL) == 0)
    delete this;
}

} // namespace modelc::runtime
